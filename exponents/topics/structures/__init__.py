"""The hardest and easiest trees for given edge parameters (thesis, chapter 4).

==================  ===================================================================
module              thesis
==================  ===================================================================
`extremal_trees`    theorem 4.7 and corollaries 4.8 and 4.9, the star and the chain
`easiest_chain`     the order of that chain above ``rho_crit``, where the theorem stops
`extremal_leaves`   proposition 4.11, where to attach a leaf
`shape_comparison`  section 4.6, for every shape of tree
`placements`        the solver for that comparison
==================  ===================================================================
"""
