"""Datasets: measurements paired with the pictures that they should become."""

from unlens.datasets.layouts import open_pairs
from unlens.datasets.pairs import Pair, Pairs

__all__ = ["Pair", "Pairs", "open_pairs"]
