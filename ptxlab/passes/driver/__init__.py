"""What runs the passes, and the rewriting steps that several of them share."""
