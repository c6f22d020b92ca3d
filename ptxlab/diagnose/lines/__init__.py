"""A row by the lines of its source."""
