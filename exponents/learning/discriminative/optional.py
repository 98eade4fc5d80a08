"""`DiscriminativeTrees`, or without scikit-learn a stand-in that says what to install.

``from exponents import *`` loads every public name, so loading this one must not fail.
"""

from exponents.runtime.extras import require

try:
    from exponents.learning.discriminative.classifier import DiscriminativeTrees
except ModuleNotFoundError as error:
    if (error.name or "sklearn").partition(".")[0] != "sklearn":
        raise
    _failure = error

    class DiscriminativeTrees:  # type: ignore[no-redef]
        """A classifier that needs scikit-learn, which the extra ``sklearn`` installs."""

        def __init__(self, *arguments: object, **options: object) -> None:
            require("sklearn", "sklearn")
            raise _failure


__all__ = ["DiscriminativeTrees"]
