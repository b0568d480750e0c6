"""Users' files. The model names the columns, and that finds the header."""
