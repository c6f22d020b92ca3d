"""The stages that a row goes through, in this order: compile, rewrite, assemble, check, disassemble."""
