"""The release, which exports state and the package's metadata reads."""

__version__ = "0.1.0"
