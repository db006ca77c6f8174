"""The two-stage model: a network retrieves candidates, and a ranker orders them by their features.

Lookups in the event index run on the host, in Numba, and import no torch.
"""
