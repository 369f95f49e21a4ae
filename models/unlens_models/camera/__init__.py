"""A differentiable stand-in for a real camera, and the training pairs that it makes."""
