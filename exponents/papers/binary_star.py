"""The four-node binary star of the thesis, section 3.7."""

from fractions import Fraction

import numpy as np

from exponents.display.curves import Curve, plot_curves
from exponents.display.text import Markup
from exponents.models.discrete_tree import DiscreteTree
from exponents.models.joint_table import JointTable
from exponents.papers.exhibits import Exhibit, Section, panels
from exponents.papers.slopes import simulated_rates
from exponents.questions.rates import crossover_rate, error_exponent
from exponents.results.table import Table

#: The crossover that the thesis plots: an edge against the pair of the other two leaves.
DISJOINT = (0, 1), (2, 3)
_GAMMA = Markup("gamma", latex=r"$\gamma$", html="&gamma;")
_GAP = Markup("I(e) - I(f)", latex="$I_e - I_f$", html="I(e) - I(f)")
# Each gamma, in hundredths, with the largest sample size of the thesis's figure 3.11.
_CASES = ((1, 100_000), (20, 600))


def binary_star(hundredths: int) -> DiscreteTree:
    """``P(X_0 = 0) = 1/3``, and each leaf differs from the hub with chance ``1/2 - gamma``."""
    flip = Fraction(50 - hundredths, 100)
    channel = [[1 - flip, flip], [flip, 1 - flip]]
    return DiscreteTree({0: ["1/3", "2/3"]}, {(0, leaf): channel for leaf in (1, 2, 3)})


def rates(quick: bool) -> Section:
    """Figure 3.10: exact against Euclidean rates."""
    rows: list[dict[str, object]] = []
    for hundredths in (1, 10, 20) if quick else (1, *range(2, 21, 2)):
        star = binary_star(hundredths)
        gap = star.mutual_information(*DISJOINT[0]) - star.mutual_information(*DISJOINT[1])
        rows.append(
            {
                _GAMMA: hundredths / 100,
                _GAP: gap,
                "J, exact": crossover_rate(star, *DISJOINT),
                "J, Euclidean": crossover_rate(star, *DISJOINT, method="euclidean"),
                "K, exact": error_exponent(star),
                "K, Euclidean": error_exponent(star, method="euclidean"),
            }
        )
    table, (figure, axes) = Table(rows, digits=5), panels("ab")
    for ax, name, title in zip(axes, "JK", ("Disjoint pair", "Whole tree"), strict=True):
        table.plot(ax, x=_GAP, y=[f"{name}, exact", f"{name}, Euclidean"], logx=False, logy=False)
        ax.set(title=title, ylabel="rate", ylim=(0, 0.025))
    text = r"""The hub has $P(X_0 = 0) = 1/3$, and each of three leaves differs from it with
probability $1/2 - \gamma$ (thesis, figure 3.10). The thesis plots the rate $J$ at which the pair
2--3 overtakes the edge 0--1. That edge is not on the pair's path, so the crossover causes no error,
and $J$ is not the error exponent $K$."""
    exhibits = [
        Exhibit("star-rates", "Exact and Euclidean rates on the binary star.", figure),
        Exhibit("star-rates-table", "Rates on the binary star.", table),
    ]
    return Section("Exact and Euclidean rates on the binary star", text, exhibits)


def convergence(quick: bool) -> Section:
    """Figures 3.11 and 3.12: simulated and plug-in rates."""
    rng, (simulated, left), (plugged, right) = np.random.default_rng(0), panels("ab"), panels("ab")
    for (hundredths, largest), first, second in zip(_CASES, left, right, strict=True):
        star, title = binary_star(hundredths), f"\N{GREEK SMALL LETTER GAMMA} = {hundredths / 100}"
        sizes = np.linspace(0.1, 1, 2 if quick else 10) * largest
        curves, rate = [], crossover_rate(star, *DISJOINT).value
        for label, limit, crossover, color in (
            ("disjoint pair", rate, DISJOINT, "C0"),
            ("whole tree", error_exponent(star).value, None, "C1"),
        ):
            options = {"crossover": crossover, "rtol": 0.2 if quick else 0.02, "rng": rng}
            curves += simulated_rates(star, sizes, limit, label, color, **options)[1]
        plot_curves(curves, first, xlabel="n", ylabel="-log(probability) / n", title=title)
        sizes = np.logspace(4, 7, 2 if quick else 7)
        exact = Curve(sizes[[0, -1]].tolist(), [rate] * 2, label="exact J", style="dashed")
        curves = [_plug_in_rates(star, sizes, 2 if quick else 40, rng), exact]
        plot_curves(curves, second, xlabel="n", ylabel="rate", title=title, logx=True)
        for ax in (first, second):
            ax.ticklabel_format(axis="y", scilimits=(-2, 3))
    text = r"""The simulated rate is $-\log(\text{probability})/n$ (thesis, figure 3.11). It nears
its limit slowly, because the probability has a prefactor of order $1/\sqrt{n}$. The plug-in rate
solves the same problem with the empirical distribution in place of the true one (figure 3.12)."""
    exhibits = [
        Exhibit("simulated-rates", "Simulated rates, with their exact limits dashed.", simulated),
        Exhibit("plug-in-rates", "Plug-in rates: median and quartiles over data sets.", plugged),
    ]
    return Section("Simulated and plug-in rates", text, exhibits)


def _plug_in_rates(
    star: DiscreteTree, sizes: np.ndarray, repeats: int, rng: np.random.Generator
) -> Curve:
    truth = star.joint()

    def plug_in(n: int) -> float:
        counts = rng.multinomial(n, truth.ravel()).reshape(truth.shape)
        return crossover_rate(JointTable(counts / n), *DISJOINT).value

    found = [[plug_in(round(n)) for _ in range(repeats)] for n in sizes]
    median, low, high = np.quantile(found, [0.5, 0.25, 0.75], axis=1).tolist()
    return Curve(sizes.tolist(), median, low, high, label="plug-in")
