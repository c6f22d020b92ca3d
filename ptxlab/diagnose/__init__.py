"""Reading code: `metrics`, `explain`, `diff` and the notebook's magic."""
