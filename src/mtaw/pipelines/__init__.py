"""Thin Kedro nodes over the core. A node imports torch only when it runs."""
