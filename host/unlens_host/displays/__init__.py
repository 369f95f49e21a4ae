"""What shows the pictures: a real monitor here, and the simulated one in `simulator`."""
