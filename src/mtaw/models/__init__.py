"""One file for each model, with its settings. Importing this package does not load torch."""
