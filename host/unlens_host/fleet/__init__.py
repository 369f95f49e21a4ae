"""Finding devices, pairing with them, and sending them models over SSH."""
