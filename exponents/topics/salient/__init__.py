"""Salient subsets: the few nodes that tell two distributions apart (thesis, chapter 7).

==========================================  ====================================================
definition 7.1 and lemma 7.1, saliency      `saliency`
eq. 7.7, the exhaustive decoder             `exhaustive_decoder`
proposition 7.2, its error exponent         `error_exponent`, with `subset_crossover` and `rate_*`
theorem 7.3, sufficient samples             `achievability`
theorem 7.5, necessary samples              `converse`
proposition 7.8 and eq. 7.29, on a tree     `subtree_decoder`
==========================================  ====================================================

The public calls are in `subsets`, `decoder_errors` and `sample_bounds`. For real tables,
`chance_levels` and `permutation_test` go beyond the thesis.
"""
