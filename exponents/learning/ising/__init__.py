"""Learning the graph of an Ising model: CorrThres and CMIT."""
