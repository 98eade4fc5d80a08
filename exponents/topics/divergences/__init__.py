"""How far apart two models are: the measures behind hypothesis testing (thesis, chapter 6).

`questions` has the public calls, and `routes` chooses among the exact methods: `discrete`,
`gaussian` and `chernoff`, with `log_tables` where tables underflow and `nearby_models` where they
cancel. Past their reach, `importance_sampling` and `annealing` give estimates.
"""
