"""From each kind of instruction to the engine's ops."""
