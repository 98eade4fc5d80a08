"""SymPy's printers, changed to write a formula as a person would and to keep names as text."""

import re
import unicodedata

import sympy
from sympy.printing.latex import LatexPrinter
from sympy.printing.str import StrPrinter

from exponents.display.text import GREEK_NAMES, latex_text

# A name that SymPy can set: letters and digits, with scripts such as "rho_12" or "x^2".
_SYMPY_NAME = re.compile(r"[A-Za-z][A-Za-z0-9]*((__?|\^)[A-Za-z0-9]+)*")
# A name that its author wrote in LaTeX, such as "\hat{\rho}_{i,j}", with nothing that could fail.
_LETTER = rf"(?:\\(?:{'|'.join(GREEK_NAMES.values())}|varepsilon|varphi|ell)(?![A-Za-z])|[A-Za-z])"
_GROUP = rf"\{{(?:{_LETTER}|\\min|\\max|[0-9,()*+\- ])+\}}"
_ATOM = rf"(?:(?:\\(?:hat|bar|tilde|mathrm|mathbf|mathcal|text))?{_GROUP}|{_LETTER}|[0-9*])"
_LATEX_NAME = re.compile(rf"{_ATOM}+'*(?:_{_ATOM}(?:\^{_ATOM})?|\^{_ATOM}(?:_{_ATOM})?)?")
_LONE_GREEK = re.compile(rf"(?<![^\W\d_])[{''.join(GREEK_NAMES)}](?![^\W\d_])")


def is_subtracted(term: sympy.Expr) -> bool:
    """Whether the term is written with a minus sign in front."""
    return bool(term.as_coeff_Mul()[0].is_extended_negative)


class _AsWritten:
    """Write ``1 - x`` for ``-x + 1``, and ``sqrt(x*y)`` for ``sqrt(x)*sqrt(y)``."""

    def _as_ordered_terms(self, total: sympy.Add, order: str | None = None) -> list[sympy.Expr]:
        terms = total.as_ordered_terms()
        if total.has(sympy.Order):  # A series keeps its rising powers.
            return terms
        return sorted(terms, key=lambda term: (is_subtracted(term), not term.is_Number))

    @staticmethod
    def _with_one_root(product: sympy.Mul) -> sympy.Expr:
        roots = [f for f in product.args if f.is_Pow and f.exp is sympy.S.Half and not f.is_number]
        # The roots of two negative numbers do not multiply.
        if len(roots) < 2 or sum(not root.base.is_nonnegative for root in roots) > 1:
            return product
        radicand = sympy.Mul(*(root.base for root in roots))
        others = [factor for factor in product.args if factor not in roots]
        root = sympy.Pow(radicand, sympy.S.Half, evaluate=False)
        return sympy.Mul(*others, root, evaluate=False)


class TextPrinter(_AsWritten, StrPrinter):
    """Plain text that SymPy can read back."""

    def _print_Mul(self, product: sympy.Mul) -> str:
        merged = self._with_one_root(product)
        return super()._print_Mul(product) if merged is product else self._print(merged)


class SafeLatexPrinter(_AsWritten, LatexPrinter):
    """LaTeX that pdflatex compiles, whatever the symbols are called."""

    def _print_Mul(self, product: sympy.Mul) -> str:
        merged = self._with_one_root(product)
        return super()._print_Mul(product) if merged is product else self._print(merged)

    def _deal_with_super_sub(self, name: str, style: str = "plain") -> str:
        spelt = re.sub(
            "[₀-₉]+", lambda digits: "_" + unicodedata.normalize("NFKC", digits[0]), name
        )
        spelt = _LONE_GREEK.sub(lambda letter: GREEK_NAMES[letter[0]], spelt)
        if _SYMPY_NAME.fullmatch(spelt):
            return super()._deal_with_super_sub(spelt, style)
        return name if _LATEX_NAME.fullmatch(name) else rf"\text{{{latex_text(name)}}}"

    def _print_log(self, logarithm: sympy.log, exp: str | None = None) -> str:
        """The power goes on the name: ``log(x)^2`` could be read as ``log(x^2)``."""
        written = super()._print_log(logarithm)
        return written if exp is None else written.replace(r"\log", rf"\log^{{{exp}}}", 1)

    def _hprint_Function(self, name: str) -> str:
        if name.isascii() and _SYMPY_NAME.fullmatch(name):
            return super()._hprint_Function(name)
        return self._deal_with_super_sub(name).replace("%", "%%")  # SymPy formats it once more.
