"""The baselines that only count clicks, one in each file."""
