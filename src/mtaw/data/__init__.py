"""Logs to sessions to splits to prefixes. Nothing here imports torch or Kedro."""
