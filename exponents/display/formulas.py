"""A SymPy expression in text, notebooks and LaTeX. SymPy loads only when there is one."""

from typing import TYPE_CHECKING

from exponents.display.latex import wrapped
from exponents.display.text import Markup, mathematics

if TYPE_CHECKING:
    import sympy

# TeX cannot break a fraction, so the line before a formula wider than this may end short.
_FITS_ANY_LINE, _MAY_END_LINE = 50, r"\hfil\penalty500\hfilneg "


class Formula:
    r"""A SymPy expression, written as a person would write it.

    It reads ``1 - x`` where SymPy prints ``-x + 1``, and a long one is broken into named parts
    that each fit a column. Results and tables show their formulas in this way.

    Parameters
    ----------
    expression : sympy.Expr

    Attributes
    ----------
    main : sympy.Expr
        The expression in terms of the named parts.
    parts : dict
        Maps each name to what it stands for. A short formula has none.

    Examples
    --------
    >>> import exponents as ex
    >>> import sympy
    >>> a, rho = sympy.symbols("a rho")
    >>> ex.Formula(1 - a * rho)
    1 - a*rho
    >>> print(ex.Formula(1 - a * rho).to_latex())
    $1 - a \rho$
    """

    def __init__(self, expression: "sympy.Expr") -> None:
        from exponents.display.named_parts import named_parts

        if not hasattr(expression, "free_symbols"):
            raise TypeError(f"expected a SymPy expression, not {type(expression).__name__}")
        self.main, self.parts = named_parts(expression)

    def markup(self) -> Markup:
        """The formula as one box, for a line of text or the cell of a table."""
        text, latex = expression_text(self.main), _latex(self.main)
        if not self.parts:
            return mathematics(text, latex)
        named = (f"{name} = {expression_text(part)}" for name, part in self.parts.items())
        return mathematics(f"{text}, where {', '.join(named)}", self._lines("aligned"))

    def running_text(self) -> Markup:
        """Like `markup`, but in LaTeX a long formula is a display that can break across pages."""
        from exponents.display.named_parts import width

        boxed = self.markup()
        if not self.parts:
            if width(self.main) < _FITS_ANY_LINE:
                return boxed
            return Markup(boxed, latex=f"${_MAY_END_LINE}{boxed.latex[1:]}", html=boxed.html)
        display = rf"\begingroup\allowdisplaybreaks{self._lines('align*')}\endgroup"
        return Markup(boxed, latex=f"{display}\n", html=boxed.html)

    def _lines(self, environment: str) -> str:
        lines = [rf"&{_latex(self.main)},", r"&\text{where}"]
        lines += [rf"&{_latex(name)} = {_latex(part)}," for name, part in self.parts.items()]
        body = " \\\\\n".join(lines).removesuffix(",")
        return f"\\begin{{{environment}}}\n{body}\n\\end{{{environment}}}"

    def to_latex(self, *, standalone: bool = False) -> str:
        """Inline mathematics, or a display if it has parts.

        Parameters
        ----------
        standalone : bool
            Give a whole document.

        Returns
        -------
        str
        """
        return wrapped("", [self.running_text().latex], "", "", standalone)

    def __repr__(self) -> str:
        return str(self.markup())

    def _repr_latex_(self) -> str:
        return self.markup().latex


def expression_text(expression: "sympy.Basic") -> str:
    """The whole expression as plain text, with no named parts."""
    from exponents.display.printers import TextPrinter

    return TextPrinter().doprint(expression)


def _latex(expression: "sympy.Basic") -> str:
    from exponents.display.printers import SafeLatexPrinter

    return SafeLatexPrinter().doprint(expression)
