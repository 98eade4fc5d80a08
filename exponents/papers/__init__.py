"""The published experiments, computed afresh as LaTeX tables and figures."""

from exponents.papers.document import write_papers

__all__ = ["write_papers"]
