"""A simulated rig, with the faults of a real one hidden in it for calibration to find."""
