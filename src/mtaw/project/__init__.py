"""Kedro's side of a run: its context, hooks, parameters, versions and tracking."""
