"""Photos that a booth's visitors send, to be shown on the rig and seen without a lens."""
