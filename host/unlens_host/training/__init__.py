"""Training from the dashboard. It runs `unlens train` as a process, and never imports torch."""
