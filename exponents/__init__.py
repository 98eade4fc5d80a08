"""Error exponents, error probabilities and sample sizes for learning graphical models."""

import lazy_loader

# The public names are listed in __init__.pyi; each loads on first use.
__getattr__, _, __all__ = lazy_loader.attach_stub(__name__, __file__)

# `import *` and `help` load every listed name, and this one needs an extra.
__all__.remove("strategies")
__dir__ = __all__.copy
