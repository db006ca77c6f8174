"""Turn logs into sessions, splits and examples. Nothing here imports torch or Kedro."""
