"""The errors, risk and sample complexity of learning forests (thesis, chapter 5).

====================  ===================================================
module                thesis
====================  ===================================================
`projection`          eq. 5.15, the best forest
`overestimation`      theorem 5.3 and eq. 5.46, keeping a false edge
`underestimation`     eqs. 5.37 and 5.41, losing a true one (solver in `rates`)
`sufficient_samples`  theorem 5.5
`necessary_samples`   theorem 5.7 and eq. 5.92
`risk`                eq. 5.22 and theorem 5.10
====================  ===================================================
"""
