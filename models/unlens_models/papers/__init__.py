"""The models of the two papers: the modular pipeline, and ConvRML with its baselines."""
