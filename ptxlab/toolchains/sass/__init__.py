"""From PTX to machine code, and reading that."""
