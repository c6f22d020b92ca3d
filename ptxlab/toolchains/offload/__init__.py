"""OpenMP and OpenACC programs: building them, and the device code that they hold."""
