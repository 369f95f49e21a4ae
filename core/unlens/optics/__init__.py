"""Masks, the PSFs that they cast, and how good those are. Lengths carry their unit in the name."""
