"""The models that a device keeps, and the one path by which a model goes live."""
