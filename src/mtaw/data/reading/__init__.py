"""Read a log in any supported format into the event table. The entry point is `log.py`."""
