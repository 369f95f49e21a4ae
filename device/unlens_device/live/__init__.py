"""From raw frames to the live picture."""
