"""Finding the source line of each instruction in a row's PTX."""
