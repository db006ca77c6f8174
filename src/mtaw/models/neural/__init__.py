"""The neural baselines, one in each file."""
