"""Calibrating a rig, all from patterns on its monitor."""
