"""A trained model at work: its folder, the recommender, batches, HTTP and export."""
