"""The catalogue of distributions."""
