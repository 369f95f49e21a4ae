"""The core commands. They import heavy modules only when they run, so help stays quick."""
