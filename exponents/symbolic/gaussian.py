"""The exact crossover rate of two touching Gaussian edges.

Let ``i - j - k`` have correlations ``a`` and ``b``. If the pairs ``(i, j)`` and ``(i, k)`` are
equally informative under ``Q``, then for some ``s`` the difference ``X_j - s X_k`` is independent
of ``X_i`` and of ``X_j + s X_k``. The nearest such ``Q`` is a product over these two blocks, whose
divergence is known; what remains is a minimum over ``s``.
"""

import functools

import sympy
from mpmath.libmp import prec_to_dps
from sympy import Expr
from sympy.core.symbol import uniquely_named_symbol
from sympy.printing.printer import Printer

from exponents.formulas.arithmetic import Scalar, precise, public_mpf, symbols
from exponents.models.gaussian_tree import GaussianTree
from exponents.symbolic.evaluation import compiled
from exponents.symbolic.power_series import Expansion, PowerSeries, power_series
from exponents.symbolic.shortening import factored

_A, _B, _S = sympy.symbols("a b s", cls=sympy.Dummy, real=True)
# A leading term is sought up to this power.
_MOST_ORDERS = 12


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


def gaussian_objective(edge: Scalar, onward: Scalar, s: Scalar) -> Expr:
    """The divergence whose minimum over ``s`` is the exact Gaussian crossover rate.

    Parameters
    ----------
    edge, onward : expression
        The correlations ``a`` of the edge and ``b`` of the next edge.
    s : expression

    Returns
    -------
    sympy.Expr

    Examples
    --------
    >>> from exponents.symbolic import gaussian_objective
    >>> from sympy.abc import b, s
    >>> gaussian_objective(0, b, s)
    log((-2*b*s + s**2 + 1)*(2*b*s + s**2 + 1)/(4*s**2*(1 - b**2)))/2
    """
    return sympy.log(_at(_determinant_ratio(), edge, onward, s)) / 2


def gaussian_quartic(edge: Scalar, onward: Scalar, s: Scalar) -> Expr:
    """The quartic in ``s`` at whose root `gaussian_objective` is least.

    For ``b >= 0`` its coefficients change sign once, so it has one positive root: the minimiser.

    Parameters
    ----------
    edge, onward, s : expression
        As in `gaussian_objective`.

    Returns
    -------
    sympy.Expr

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


def _at(template: Expr, edge: Scalar, onward: Scalar, s: Scalar = _S) -> Expr:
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


class _FromQuartic(sympy.Function):
    """A function of the two correlations that is explicit in the root of the quartic."""

    nargs = 2
    is_real = True

    @staticmethod
    def _in_scale(edge: Expr, onward: Expr, s: Expr) -> Expr:
        """The function, given the minimiser ``s``."""
        raise NotImplementedError

    def _eval_rewrite_as_sqrt(self, edge: Expr, onward: Expr, **hints: object) -> Expr:
        return self._in_scale(edge, onward, _sign(onward) * _at(_root(), edge, onward))

    def _eval_evalf(self, prec: int) -> Expr | None:
        if not self.is_number:
            return None
        exact = {value: sympy.Rational(value) for value in self.atoms(sympy.Float)}
        edge, onward = (argument.xreplace(exact) for argument in self.args)
        if not (abs(edge) < 1 and abs(onward) < 1):
            return sympy.nan
        # The formula cancels by a few powers of each argument's distance from its limits.
        distance = (abs(edge) * (1 - abs(edge)) * (1 - abs(onward))).evalf()
        digits = prec_to_dps(prec) + 10 - 4 * int(sympy.log(distance, 10))
        xp = precise(1 << digits.bit_length())
        a, b = xp.number(edge), xp.number(onward)
        s = compiled(_root(), (_A, _B), xp)(a, b) * _sign(onward).p
        value = compiled(self._in_scale(_A, _B, _S), (_A, _B, _S), xp)(a, b, s)
        return sympy.Float(public_mpf(value), precision=prec)

    def _eval_nseries(self, x: Expr, n: int, logx: Expr | None, cdir: int = 0) -> Expr:
        return self._series(x, int(sympy.ceiling(n)), logx, cdir)

    def _series(self, x: Expr, order: int, logx: Expr | None, cdir: int) -> Expr:
        """About 0 from below if ``cdir < 0``, with ``logx`` for ``log x`` as SymPy has it."""
        sign = -1 if cdir < 0 else 1
        series = power_series(self.subs(x, sign * x), x, order).subs(x, sign * x)
        logarithm = sympy.log(sign * x)
        return series.subs(logarithm, logarithm.as_leading_term(x, logx=logx, cdir=cdir))

    def _pythoncode(self, printer: Printer) -> str:
        return f"({printer._print(self._eval_rewrite_as_sqrt(*self.args))})"

    _mpmathcode = _numpycode = _lambdacode = _pythoncode


def _sign(onward: Expr) -> Expr:
    """The sign of the minimiser. At 0 both signs serve, and the positive one is taken."""
    return sympy.Piecewise((-1, onward < 0), (1, True))


class GaussianScale(_FromQuartic):
    """The ``s`` at which `gaussian_objective` is least: the quartic's root of the sign of ``b``.

    Derivatives of `GaussianRate` are written in it. It works with the same SymPy calls, and prints
    as ``s_min(a, b)``.

    Parameters
    ----------
    edge, onward : expression
        The correlations ``a`` of the edge and ``b`` of the next edge.

    Examples
    --------
    >>> from exponents.symbolic import GaussianScale
    >>> GaussianScale(0.9, 0.9).evalf(4)
    0.9835
    """

    @classmethod
    def eval(cls, edge: Expr, onward: Expr) -> Expr | None:
        if edge.is_zero:
            return _sign(onward)
        if edge.is_number and abs(edge) == 1:
            return onward
        if onward.is_number and abs(onward) == 1:
            return onward
        return cls(-edge, onward) if edge.could_extract_minus_sign() else None

    @staticmethod
    def _in_scale(edge: Expr, onward: Expr, s: Expr) -> Expr:
        return s

    def fdiff(self, argindex: int = 1) -> Expr:
        quartic = _quartic().as_expr()
        slope = -factored(quartic.diff((_A, _B)[argindex - 1])) / factored(quartic.diff(_S))
        return _at(slope, self.args[0], self.args[1], self)

    def power_series(self, expansion: Expansion) -> PowerSeries:
        """The root, found one power of ``x`` at a time."""
        x, (edge, onward), s = expansion.x, self.args, sympy.Dummy()
        lead, (a, b) = onward.leadterm(x)[0], (each.subs(x, 0) for each in self.args)
        roots = [b if abs(a) == 1 else lead / abs(lead) * _at(_root(), a, b)]
        quartic = gaussian_quartic(edge, onward, s)
        slope = quartic.diff(s).subs(s, roots[0]).subs(x, 0)
        if slope == 0:
            raise sympy.PoleError("the rate has no power series where the quartic's root is double")
        for power in range(1, expansion.terms):
            so_far = sum(value * x**k for k, value in enumerate(roots))
            residual = quartic.subs(s, so_far).diff(x, power).subs(x, 0) / sympy.factorial(power)
            roots.append(sympy.cancel(-residual / slope))
        return PowerSeries(0, roots)

    def _sympystr(self, printer: Printer) -> str:
        return f"s_min({', '.join(map(printer._print, self.args))})"

    def _latex(self, printer: Printer, exp: str | None = None) -> str:
        power = "" if exp is None else f"^{{{exp}}}"
        return rf"s_{{\min}}{power}({', '.join(map(printer._print, self.args))})"


class GaussianRate(_FromQuartic):
    """``min over s`` of `gaussian_objective`, as a SymPy function of the two correlations.

    It works with ``subs``, ``evalf``, ``diff``, ``series``, ``limit`` and ``lambdify``. As text it
    prints as that minimum, and in LaTeX as ``J_G(a, b)``. ``rewrite(sympy.sqrt)`` writes out the
    root of the quartic.

    Parameters
    ----------
    edge, onward : expression
        The correlations ``a`` of the edge and ``b`` of the next edge.

    Examples
    --------
    >>> from exponents.symbolic import GaussianRate
    >>> from sympy import Rational
    >>> GaussianRate(Rational(9, 10), Rational(-9, 10)).evalf(4)
    0.09588
    """

    is_nonnegative = True

    @classmethod
    def eval(cls, edge: Expr, onward: Expr) -> Expr | None:
        certain = [each.is_number and abs(each) == 1 for each in (edge, onward)]
        if all(certain):
            return sympy.nan
        if edge.is_zero or any(certain):
            return sympy.oo if certain[0] else sympy.S.Zero
        if edge.could_extract_minus_sign():
            return cls(-edge, onward)
        return cls(edge, -onward) if onward.could_extract_minus_sign() else None

    _in_scale = staticmethod(gaussian_objective)

    def _eval_rewrite_as_sqrt(self, edge: Expr, onward: Expr, **hints: object) -> Expr:
        return gaussian_objective(edge, abs(onward), _at(_root(), edge, onward))

    def fdiff(self, argindex: int = 1) -> Expr:
        # The envelope theorem: at the minimum, the movement of s does not count.
        variable = (_A, _B)[argindex - 1]
        factors = (factor.as_base_exp() for factor in sympy.Mul.make_args(_determinant_ratio()))
        slope = sum(factored(power * base.diff(variable) / 2) / base for base, power in factors)
        return _at(slope, self.args[0], self.args[1], GaussianScale(*self.args))

    def power_series(self, expansion: Expansion) -> PowerSeries:
        """The objective along its minimiser. Where ``a`` tends to 1 it has a term in ``log x``."""
        s = sympy.Dummy()
        edge, onward = self.args
        lead = onward.leadterm(expansion.x)[0]
        onward = onward / lead * abs(lead)
        expansion.known[s] = GaussianScale(edge, onward, evaluate=False).power_series(expansion)
        return expansion(gaussian_objective(edge, onward, s))

    def _eval_as_leading_term(self, x: Expr, logx: Expr | None = None, cdir: int = 0) -> Expr:
        value = self.func(*(each.subs(x, 0) for each in self.args))
        if value not in (0, sympy.oo):
            return value
        for order in range(1, _MOST_ORDERS):
            if (series := self._series(x, order, logx, cdir).removeO()) != 0:
                return series.as_leading_term(x, logx=logx, cdir=cdir)
        raise sympy.PoleError("the rate has no leading power")

    def _sympystr(self, printer: Printer) -> str:
        (edge, onward), s = self.args, uniquely_named_symbol("s", self)
        return f"min_{printer._print(s)}({printer._print(gaussian_objective(edge, onward, s))})"

    def _latex(self, printer: Printer, exp: str | None = None) -> str:
        # Written out, the minimum is wider than a column of a paper.
        power = "" if exp is None else f"^{{{exp}}}"
        return rf"J_{{\mathrm{{G}}}}{power}({', '.join(map(printer._print, self.args))})"
