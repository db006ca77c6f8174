"""What is stored: trained models, the model folder, its manifest and its migrations."""
