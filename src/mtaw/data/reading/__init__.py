"""Any log, as it was saved, to the event table. `log.py` is the way in."""
