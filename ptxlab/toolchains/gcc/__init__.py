"""GCC, through a distribution's offload compiler or as a standalone nvptx-none compiler."""
