"""From what the CPU counted and what ptxas made to a predicted cost. docs/model.md describes it."""
