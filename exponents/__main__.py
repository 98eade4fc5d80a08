"""``python -m exponents`` is the ``exponents`` command."""

import sys

from exponents.cli import main

if __name__ == "__main__":
    sys.exit(main())
