"""Trained models as single files that run without torch."""

from unlens.bundle.archive import Bundle, builtin_names
from unlens.bundle.manifest import Manifest
from unlens.bundle.model import Model, load_model

__all__ = ["Bundle", "Manifest", "Model", "builtin_names", "load_model"]
