"""Reconstructors: each turns a measurement into a picture."""
