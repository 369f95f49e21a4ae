"""Measuring a camera: its dark frame, its PSF, and whether that PSF is any good."""
