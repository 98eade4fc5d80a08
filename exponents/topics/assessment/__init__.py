"""How far a graph learnt from data can be trusted."""
