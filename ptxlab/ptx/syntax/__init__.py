"""PTX text to a tree and back."""
