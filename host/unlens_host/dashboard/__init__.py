"""The rig in a browser, inside the device's web shell."""
