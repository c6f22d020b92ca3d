/* The host's C library would look for a list of the functions that it lacks on nvptx. There is none. */
