"""The records of a result, the folder that holds them, and the frames that are read from it."""
