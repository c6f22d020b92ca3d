"""Text for people: documents, and tables in every format. Nothing here needs NumPy."""
