"""Printable parts, as parametric Python."""
