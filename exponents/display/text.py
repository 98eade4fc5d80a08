"""Text that stays text in a terminal, HTML, LaTeX and CSV."""

import re
import unicodedata
from collections.abc import Hashable, Iterable
from html import escape
from typing import Self


class Markup(str):
    r"""Text that brings its own LaTeX or HTML, which is then written as it stands.

    Every other string is escaped. Use this for mathematics in a header, a cell or a caption.

    Examples
    --------
    >>> import exponents as ex
    >>> header = ex.Markup("rho", latex=r"$\rho$")
    >>> r"$\rho$" in ex.Table([{header: 0.5}]).to_latex()
    True
    """

    latex: str
    html: str
    #: Matplotlib's form, for text that holds a formula.
    mathtext: str | None = None

    def __new__(cls, text: str, *, latex: str | None = None, html: str | None = None) -> Self:
        self = super().__new__(cls, plain_text(text))
        self.latex = latex_text(text) if latex is None else latex
        self.html = html_text(text) if html is None else html
        return self


def joined(parts: Iterable[str], separator: str = "") -> Markup:
    """Join strings, each keeping its own markup."""
    parts = list(parts)
    whole = Markup(
        separator.join(parts),
        latex=latex_text(separator).join(map(latex_text, parts)),
        html=html_text(separator).join(map(html_text, parts)),
    )
    if any(getattr(part, "mathtext", None) for part in parts):
        whole.mathtext = _mathtext(separator).join(map(_mathtext, parts))
    return whole


def _mathtext(text: str) -> str:
    return getattr(text, "mathtext", None) or plain_text(text).replace("$", r"\$")


def mathematics(text: str, latex: str) -> Markup:
    """A formula, given as plain text and as LaTeX without its dollar signs."""
    typeset = rf"$\displaystyle {latex}$" if r"\frac" in latex else f"${latex}$"
    html = f'<span class="tex2jax_process mathjax_process">{escape(typeset)}</span>'
    markup = Markup(text, latex=typeset, html=html)
    markup.mathtext = f"${latex}$"
    return markup


def name_text(name: Hashable) -> str:
    """A node's label as text, or as mathematics if it is a SymPy symbol."""
    if hasattr(name, "free_symbols"):
        from exponents.display.printers import SafeLatexPrinter

        return mathematics(str(name), SafeLatexPrinter().doprint(name))
    return name if isinstance(name, Markup) else str(name)


def pair_text(pair: Iterable[Hashable]) -> Markup:
    """``u-v``, with spaces where a name would blur the hyphen."""
    names = list(map(name_text, pair))
    return joined(names, " - " if re.search(r"[^\w.]", "".join(names)) else "-")


def swap_text(edge: Iterable[Hashable], pair: Iterable[Hashable]) -> Markup:
    """The loss of ``edge`` to ``pair``, as in ``0-1 -> 1-9``."""
    return joined([pair_text(edge), pair_text(pair)], " -> ")


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def plain_text(text: str) -> str:
    """One printable line: a control character is spelt as Python spells it."""
    if text.isprintable():
        return text
    return "".join(
        char if unicodedata.category(char) not in ("Cc", "Cs") else repr(char)[1:-1]
        for char in text
    )


def html_text(text: str) -> str:
    return text.html if isinstance(text, Markup) else escape(plain_text(text))


def html_block(content: str) -> str:
    """Wrap HTML so that a notebook does not take its dollar signs for mathematics."""
    return f'<div class="tex2jax_ignore mathjax_ignore">{content}</div>'


def csv_text(text: str) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    return "'" + text if re.match(r"[\t\r]|\s*[=+\-@]", text) else text


_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau "
    "upsilon phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
)


def _greek_letter(name: str) -> str:
    case = "SMALL" if name.islower() else "CAPITAL"
    return unicodedata.lookup(f"GREEK {case} LETTER {name.replace('mbda', 'mda')}")


#: Maps each Greek letter that has a LaTeX command to the command's name.
GREEK_NAMES = {_greek_letter(name): name for name in _GREEK.split()}
_LATEX = {
    **{char: "\\" + char for char in "&%$#_{}"},
    # Braced, since the command before them would read these as its own options.
    **{char: "{" + char + "}" for char in "[]*"},
    **{letter: f"$\\{name}$" for letter, name in GREEK_NAMES.items()},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    '"': r"\texttt{\char34}",
    " -> ": r" $\to$ ",
    " <= ": r" $\le$ ",
    " >= ": r" $\ge$ ",
    "\N{LESS-THAN OR EQUAL TO}": r"$\le$",
    "\N{GREATER-THAN OR EQUAL TO}": r"$\ge$",
}
_LATEX_SPECIAL = re.compile("|".join([*map(re.escape, _LATEX), "-(?=-)", "[^ -~]"]))
# What pdflatex sets with no package: most accented Latin letters, and common signs.
_PDFLATEX_KNOWS = re.compile(
    "(?![ÐÞðþĄąĐđĘęĦħĮįĸĿŀŉŊŋŦŧŲų«»])[\xa0-\u017e\u2013\u2014\u2018\u2019\u201c\u201d\u2026\u20ac]"
)


def latex_text(text: str) -> str:
    if isinstance(text, Markup):
        return text.latex
    return _LATEX_SPECIAL.sub(_latex_character, unicodedata.normalize("NFC", plain_text(text)))


def _latex_character(match: re.Match[str]) -> str:
    char = match[0]
    if char == "-":  # Two hyphens would fuse into a dash.
        return "-{}"
    if char in _LATEX or _PDFLATEX_KNOWS.match(char):
        return _LATEX.get(char, char)
    # XeTeX and LuaTeX read any character. pdflatex would stop, so it prints the code point.
    return rf"\ifdefined\Umathcode {char}\else(U+{ord(char):04X})\fi{{}}"
