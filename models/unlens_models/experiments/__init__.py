"""The papers' experiments, each of which ends in a table and a plot."""
