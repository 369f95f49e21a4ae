"""Reconstructors: each turns a measurement into a picture."""

METHODS = ("wiener", "refined", "admm", "fista", "nesterov", "gd")
"""The methods that need no training. `methods.build_method` makes one."""
