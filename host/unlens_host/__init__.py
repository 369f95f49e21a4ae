"""The host: a monitor and several cameras that collect datasets."""
