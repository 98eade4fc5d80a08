"""Error exponents, error probabilities and sample sizes for learning graphical models."""

import lazy_loader

# The public names are listed in __init__.pyi; each loads on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
