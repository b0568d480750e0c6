"""The back ends of a short program."""
