"""Break a long formula into parts that each fit one column of a two-column page."""

import collections
import functools
import itertools
import re
from collections.abc import Iterator

import sympy

from exponents.display.printers import SafeLatexPrinter, is_subtracted

# Widths are in points, for 10-point text. A column is about 230 wide; a line has "A =" too.
_COLUMN, _LINE = 225, 198
# A repeated part that is narrower than this is easier to read in place than under a name.
_WORTH_A_NAME = 75
# Left out: letters that mean a constant in SymPy, or a rate, a law or a density in this field.
_LETTERS = "ABCFGHLMRTUVWXYZ"
_TOKEN = re.compile(r"\\[A-Za-z]+|\\.|\S")
_WIDTHS = {
    **dict.fromkeys([r"\left", r"\right", r"\operatorname", r"\text", r"\mathrm"], 1.0),
    **dict.fromkeys("+-=<>", 12.3),
    **dict.fromkeys([r"\log", r"\exp"], 16.5),
    **dict.fromkeys([r"\min", r"\max", r"\tanh"], 21.0),
    **dict.fromkeys("(),", 4.6),
    r"\sqrt": 10.0,
}
_LETTER_WIDTH, _CAPITAL_WIDTH, _SCRIPT_SCALE, _FRACTION_MARGINS = 5.4, 8.5, 0.85, 2.4


def named_parts(formula: sympy.Basic) -> tuple[sympy.Basic, dict[sympy.Symbol, sympy.Basic]]:
    """The formula in terms of new symbols, and what each stands for, in the order of reading."""
    splitter = _Splitter(formula)
    main = splitter.shortened(formula)
    order = _parts_in(main, splitter.parts)
    for part in order:
        order += [
            new for new in _parts_in(splitter.parts[part], splitter.parts) if new not in order
        ]
    taken = {str(symbol) for symbol in formula.atoms(sympy.Symbol)}
    numbered = (f"A_{number}" for number in itertools.count(1))
    letters = [letter for letter in _LETTERS if letter not in taken]
    free = letters if len(order) <= len(letters) else (n for n in numbered if n not in taken)
    names = dict(zip(order, map(sympy.Symbol, free), strict=False))
    return main.xreplace(names), {names[p]: splitter.parts[p].xreplace(names) for p in order}


def _parts_in(formula: sympy.Basic, parts: dict[sympy.Dummy, sympy.Basic]) -> list[sympy.Dummy]:
    return list(dict.fromkeys(node for node in sympy.preorder_traversal(formula) if node in parts))


class _Splitter:
    """Works from the leaves up, naming a part where it recurs or where its parent is too wide."""

    def __init__(self, formula: sympy.Basic) -> None:
        self.parts: dict[sympy.Dummy, sympy.Basic] = {}
        self._names: dict[sympy.Basic, sympy.Dummy] = {}
        self._uses: collections.Counter[sympy.Basic] = collections.Counter()
        if width(formula) > _COLUMN:
            self._count(formula)
        self.shortened = functools.cache(self._shortened)

    def _count(self, formula: sympy.Basic) -> None:
        self._uses[formula] += 1
        if self._uses[formula] == 1:  # What recurs only within a recurring part needs no name.
            for argument in formula.args:
                self._count(argument)

    def _shortened(self, formula: sympy.Basic) -> sympy.Basic:
        divisible = isinstance(formula, sympy.Expr) and not formula.is_Atom
        if not divisible or not self._uses or hasattr(formula, "bound_symbols"):
            return formula
        short = formula.func(*map(self.shortened, formula.args))
        while width(short) > _LINE and (narrower := self._narrowed(short)) != short:
            short = narrower
        recurs = self._uses[formula] > 1 and width(short) > _WORTH_A_NAME
        return self._named(short) if recurs else short

    def _narrowed(self, formula: sympy.Basic) -> sympy.Basic:
        """Name the widest argument, or several together if the formula is a long row of them."""
        arguments = sorted(formula.args, key=width, reverse=True)
        in_a_row = formula.is_Add or formula.is_Mul or formula.func.__name__ in ("Min", "Max")
        if in_a_row and len(arguments) > 3:
            count = 1
            while (
                count < len(arguments) / 2 and width(formula.func(*arguments[: count + 1])) < _LINE
            ):
                count += 1
            return formula.func(self._named(formula.func(*arguments[:count])), *arguments[count:])
        if not arguments:
            return formula
        return formula.func(*(self._named(a) if a == arguments[0] else a for a in formula.args))

    def _named(self, part: sympy.Basic) -> sympy.Basic:
        """A symbol in place of ``part``. Its sign, or its place below the line, stays in sight."""
        if part.is_Atom or not isinstance(part, sympy.Expr):
            return part
        if part.is_Pow and part.exp.is_Rational and part.exp < 0:
            return self._named(part.base) ** part.exp
        if part.is_Mul and is_subtracted(part):
            return -self._named(-part)
        if part not in self._names:
            self._names[part] = sympy.Dummy("A_00")
            self.parts[self._names[part]] = part
        return self._names[part]


@functools.lru_cache(maxsize=4096)
def width(formula: sympy.Basic) -> float:
    """About how wide TeX sets ``formula`` in a display."""
    return _group_width(iter(_TOKEN.findall(SafeLatexPrinter().doprint(formula))))


def _group_width(tokens: Iterator[str]) -> float:
    """The width up to the brace that closes the present group."""
    inside = itertools.takewhile(lambda token: token != "}", tokens)
    return sum(_token_width(token, tokens) for token in inside)


def _token_width(token: str, rest: Iterator[str]) -> float:
    if token == "{":
        return _group_width(rest)
    if token == r"\frac":
        return max(_token_width(next(rest), rest) for _ in range(2)) + _FRACTION_MARGINS
    if token in ("^", "_"):
        return _SCRIPT_SCALE * _token_width(next(rest), rest)
    return _WIDTHS.get(token, _CAPITAL_WIDTH if token.isupper() else _LETTER_WIDTH)
