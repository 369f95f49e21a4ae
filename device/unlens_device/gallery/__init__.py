"""Saved shots, each with all that it takes to reconstruct it again."""
