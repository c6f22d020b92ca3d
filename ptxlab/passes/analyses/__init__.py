"""What the passes prove about code before they change it."""
