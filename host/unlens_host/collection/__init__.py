"""Collecting a dataset: show, expose, check, store."""
