"""What is stored: tensor files, the model folder, its manifest and its migrations."""
