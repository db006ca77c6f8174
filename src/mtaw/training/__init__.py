"""The loss, batching and the one trainer. Importing this package does not load torch."""
