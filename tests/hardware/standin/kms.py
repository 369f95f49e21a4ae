"""picamera2 imports this for its screen preview, which unlens never opens."""

from unittest.mock import sentinel

PixelFormats = sentinel
