"""A clear message where an optional package is missing."""

import importlib.util


def require(package: str, extra: str) -> None:
    """Raise an ImportError that names the extra to install, unless ``package`` is there."""
    if importlib.util.find_spec(package) is None:
        raise ImportError(
            f'this feature needs {package}: in the exponents checkout, run pip install ".[{extra}]"'
        )
