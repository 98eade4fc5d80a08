"""The exact crossover rate of two touching Gaussian edges.

Let ``i - j - k`` have correlations ``a`` and ``b``. If the pairs ``(i, j)`` and ``(i, k)`` are
equally informative under ``Q``, then for some ``s`` the difference ``X_j - s X_k`` is independent
of ``X_i`` and of ``X_j + s X_k``. The nearest such ``Q`` is a product over these two blocks, whose
divergence is known; what remains is a minimum over ``s``.
"""

import functools
from typing import Any

import sympy
from mpmath.libmp import prec_to_dps
from sympy import Expr
from sympy.core.symbol import uniquely_named_symbol

from exponents.formulas.arithmetic import precise, public_mpf, symbols
from exponents.models.gaussian_tree import GaussianTree
from exponents.symbolic.evaluation import compiled
from exponents.symbolic.power_series import Expansion, PowerSeries, power_series
from exponents.symbolic.shortening import factored

_A, _B, _S = sympy.symbols("a b s", cls=sympy.Dummy, real=True)


@functools.cache
def _determinant_ratio() -> Expr:
    """``exp(2 D)`` for the nearest product: ``det L_11 det L_22 / det L``, L the precision."""
    covariance = sympy.Matrix(GaussianTree.chain([_A, _B]).joint_at(range(3), symbols()))
    blocks = sympy.Matrix([[0, 1, -_S], [1, 0, 0], [0, 1, _S]])
    rotated = blocks * covariance * blocks.T
    # By Jacobi's identity, a block of L has the determinant of the other block of the covariance.
    alone, together = sympy.expand(rotated[0, 0]), rotated[1:, 1:]
    unexplained = sympy.expand(together[1, 1]) - factored(together[0, 1] ** 2)
    return alone * unexplained / factored(rotated.det())


@functools.cache
def _quartic() -> sympy.Poly:
    slope = sympy.numer(sympy.cancel(_determinant_ratio().diff(_S)))
    return sympy.Poly(slope, _S).primitive()[1]


def gaussian_objective(edge: Any, onward: Any, s: Any) -> Expr:
    """The divergence whose minimum over ``s`` is the exact Gaussian crossover rate.

    Parameters
    ----------
    edge, onward : expression
        The correlations ``a`` of the edge and ``b`` of the next edge.
    s : expression

    Examples
    --------
    >>> from exponents.symbolic import gaussian_objective
    >>> from sympy.abc import b, s
    >>> gaussian_objective(0, b, s)
    log((-2*b*s + s**2 + 1)*(2*b*s + s**2 + 1)/(4*s**2*(1 - b**2)))/2
    """
    return sympy.log(_at(_determinant_ratio(), edge, onward, s)) / 2


def gaussian_quartic(edge: Any, onward: Any, s: Any) -> Expr:
    """The quartic in ``s`` at whose root `gaussian_objective` is least.

    For ``b >= 0`` its coefficients change sign once, so it has one positive root: the minimiser.

    Examples
    --------
    >>> from exponents.symbolic import gaussian_quartic
    >>> from sympy.abc import a, b, s
    >>> gaussian_quartic(a, b, s).coeff(s, 3)
    -a**2*b*(1 - b**2)
    """
    sign = _quartic().LC().subs(_A, 0)
    terms = (factored(value / sign) * _S**power for (power,), value in _quartic().terms())
    return _at(sympy.Add(*terms), edge, onward, s)


def _at(template: Expr, edge: Any, onward: Any, s: Any = _S) -> Expr:
    values = symbols().number([edge, onward, s])
    return template.xreplace(dict(zip((_A, _B, _S), values, strict=True)))


@functools.cache
def _root() -> Expr:
    """The positive root for ``b >= 0``, by Descartes' method on ``t^4 + p t - q``, ``t = 1/s``."""
    highest, cubic, _, _, constant = _quartic().all_coeffs()
    p, q = factored(cubic / constant), factored(-highest / constant)
    # The one real root of the resolvent m^3 + 4 q m - p^2, in the form that does not cancel.
    radius = sympy.sqrt(4 * q / 3)
    m = 2 * radius * sympy.sinh(sympy.asinh(p**2 / (2 * radius**3)) / 3)
    return 2 / (sympy.sqrt(2 * sympy.sqrt(m**2 + 4 * q) - m) - sympy.sqrt(m))


@functools.cache
def _explicit() -> Expr:
    return gaussian_objective(_A, _B, _root())


class GaussianRate(sympy.Function):
    """``min over s`` of `gaussian_objective`, as a SymPy function of the two correlations.

    It prints as that minimum, and works with ``subs``, ``evalf``, ``diff``, ``series`` and
    ``lambdify``. ``rewrite(sympy.sqrt)`` writes out the root of the quartic.

    Examples
    --------
    >>> from exponents.symbolic import GaussianRate
    >>> from sympy import Rational
    >>> GaussianRate(Rational(9, 10), Rational(-9, 10)).evalf(4)
    0.09588
    """

    nargs = 2
    is_real = True
    is_nonnegative = True

    @classmethod
    def eval(cls, edge: Expr, onward: Expr) -> Expr | None:
        if edge.is_zero:
            return sympy.S.Zero
        if edge.could_extract_minus_sign():
            return cls(-edge, onward)
        return cls(edge, -onward) if onward.could_extract_minus_sign() else None

    def _eval_rewrite_as_sqrt(self, edge: Expr, onward: Expr, **hints: Any) -> Expr:
        return _at(_explicit(), edge, abs(onward))

    def _eval_evalf(self, prec: int) -> Expr | None:
        if not self.is_number:
            return None
        exact = {value: sympy.Rational(value) for value in self.atoms(sympy.Float)}
        edge, onward = (abs(argument.xreplace(exact)) for argument in self.args)
        if not (edge < 1 and onward < 1):
            return sympy.nan
        # The formula cancels by a few powers of each argument's distance from its limits.
        distance = (edge * (1 - edge) * (1 - onward)).evalf()
        digits = prec_to_dps(prec) + 10 - 4 * int(sympy.log(distance, 10))
        xp = precise(1 << digits.bit_length())
        value = compiled(_explicit(), (_A, _B), xp)(xp.number(edge), xp.number(onward))
        return sympy.Float(public_mpf(value), precision=prec)

    def fdiff(self, argindex: int = 1) -> Expr:
        # At the minimum, the movement of s does not count.
        edge, onward = self.args
        slope = factored(gaussian_objective(_A, _B, _S).diff((_A, _B)[argindex - 1]))
        slope = slope.xreplace({_S: _root()})
        return _at(slope, edge, abs(onward)) * (1 if argindex == 1 else sympy.sign(onward))

    def power_series(self, expansion: Expansion) -> PowerSeries:
        """The objective along the root, which is found one power of ``x`` at a time."""
        x, (edge, onward), s = expansion.x, self.args, sympy.Dummy()
        lead = onward.leadterm(x)[0]
        onward = onward / lead * abs(lead)
        roots = [_at(_root(), edge.subs(x, 0), onward.subs(x, 0))]
        if roots[0].has(sympy.nan, sympy.zoo):
            raise sympy.PoleError("the rate has no power series where the edge's correlation is 1")
        quartic = gaussian_quartic(edge, onward, s)
        slope = quartic.diff(s).subs(s, roots[0]).subs(x, 0)
        for power in range(1, expansion.terms):
            so_far = sum(value * x**k for k, value in enumerate(roots))
            residual = quartic.subs(s, so_far).diff(x, power).subs(x, 0) / sympy.factorial(power)
            roots.append(sympy.cancel(-residual / slope))
        expansion.known[s] = PowerSeries(0, roots)
        return expansion(gaussian_objective(edge, onward, s))

    def _eval_nseries(self, x: Expr, n: int, logx: Any, cdir: int = 0) -> Expr:
        return power_series(self, x, int(sympy.ceiling(n)))

    def _minimum(self, printer: Any) -> tuple[str, str]:
        (edge, onward), s = self.args, uniquely_named_symbol("s", self)
        return printer._print(s), printer._print(gaussian_objective(edge, onward, s))

    def _sympystr(self, printer: Any) -> str:
        return "min_{}({})".format(*self._minimum(printer))

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        text = r"\left[\min_{{{}}} {}\right]".format(*self._minimum(printer))
        return text if exp is None else f"{text}^{{{exp}}}"

    def _pythoncode(self, printer: Any) -> str:
        return f"({printer._print(self._eval_rewrite_as_sqrt(*self.args))})"

    _mpmathcode = _numpycode = _lambdacode = _pythoncode
