"""Each folder has a `pipeline.py`, and its nodes. Those import no Kedro, for `mtaw.train`."""
