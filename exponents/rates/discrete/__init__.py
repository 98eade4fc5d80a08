"""One crossover of discrete nodes (thesis, theorem 3.1). Start at `crossover`.

`descent` solves it where it is convex, and `global_minimum` elsewhere. Large alphabets take
`gallager`.
"""
