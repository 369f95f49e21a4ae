"""Pixels in and out: files, raw frames, PSFs, the forward model and scores."""
