"""Cameras: one module for each make, all behind `base.Camera`."""
