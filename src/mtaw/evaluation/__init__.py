"""Ranking, metrics and the report. Importing this package does not load torch."""
