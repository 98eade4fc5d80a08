"""Trees learnt to tell classes apart (thesis, chapter 6)."""

import sys

from exponents.learning.discriminative import rounds

# Classifiers that the first release pickled look for `Round` under this name.
sys.modules[f"{__name__}.contests"] = rounds
