"""The live models: a Wiener filter and small UNets, trained mostly on simulated pairs."""
