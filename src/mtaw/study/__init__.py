"""Many trainings at once: the paper's study, and the search for a model's settings."""
