import io
import math

import matplotlib as mpl
import numpy as np
import pytest

import exponents as ex
from tests.display.samples import between, exact, rare


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_a_result_marks_its_weakest_edge_and_rival(ax):
    ex.error_exponent(ex.GaussianTree.star([0.1, 0.5, 0.9])).plot(ax)
    assert legend(ax) == ["weakest edge 0-1", "rival 1-3"]
    places = {text.get_text(): text.get_position() for text in ax.texts}
    for handle, nodes in zip(ax.get_legend().legend_handles, ["01", "13"], strict=True):
        (line,) = [line for line in ax.lines if line.get_color() == handle.get_color()]
        ends = sorted(line.get_xydata()[[0, -1]].tolist())
        np.testing.assert_allclose(ends, sorted(map(places.get, nodes)), atol=1e-9)


def test_exact_against_approximate_over_a_sweep(ax):
    def rates(rho):
        tree = ex.GaussianTree.chain([rho, 0.6])
        return {name: ex.error_exponent(tree, method=name) for name in ("exact", "euclidean")}

    table = ex.sweep(rates, rho=[0.6, 0.2, 0.4])
    table.plot(ax)
    assert legend(ax) == ["exact", "euclidean"]
    assert [line.get_linestyle() for line in ax.lines] == ["-", "--"]
    assert list(ax.lines[0].get_xdata()) == [0.2, 0.4, 0.6]
    assert ax.lines[0].get_ydata()[-1] == pytest.approx(table["exact"][0].value)


def test_each_value_of_another_grid_has_a_curve(ax):
    ex.sweep(lambda k, x: exact(k * x), k=[1], x=[1.0, 2.0]).plot(ax)
    assert ax.get_xlabel() == "x"
    ax.clear()
    ex.sweep(lambda x, k: exact(k * x), x=[1.0, 2.0], k=[1, 3]).plot(ax)
    assert legend(ax) == ["k = 1", "k = 3"]
    assert list(ax.lines[1].get_ydata()) == [3, 6]


def test_error_against_n_has_intervals_and_the_slope_of_the_exponent(ax):
    tree = ex.GaussianTree.chain([0.5, 0.6])
    results = ex.error_probability(tree, [20, 60], method="simulate", rtol=0.2, rng=0)
    results.plot(ax)
    values, slope, bars = ax.lines
    assert ax.get_yscale() == "log"
    assert values.get_ydata() == pytest.approx([result.value for result in results])
    assert bars.get_ydata()[:2] == pytest.approx([results[0].low, results[0].high])
    fitted = np.polyfit(slope.get_xdata(), np.log(slope.get_ydata()), 1)[0]
    assert -fitted == pytest.approx(ex.error_exponent(tree).value)


def test_probabilities_below_the_floats_join_those_already_drawn(ax):
    ex.Results([rare(-3), rare(-30)], size=[1, 2]).plot(ax)
    ex.Results([rare(-300), rare(-557)], size=[3, 4]).plot(ax)
    ex.Results([rare(-5), rare(-6)], size=[5, 6]).plot(ax)
    heights = [y for line in ax.lines[::2] for y in line.get_ydata()]
    assert heights == pytest.approx([-3, -30, -300, -557, -5, -6])
    assert ax.yaxis.get_major_formatter()(-500) == "$10^{-500}$"
    ax.figure.savefig(io.BytesIO(), format="svg")


def test_no_error_seen_is_drawn_at_its_upper_limit(ax):
    ex.Results([between(0.1, 0.09, 0.11), between(0.0, 0.0, 1e-4)], n=[1, 2]).plot(ax, logy=True)
    (triangle,) = [line for line in ax.lines if line.get_marker() == "v"]
    assert triangle.get_xydata().tolist() == [[2, pytest.approx(1e-4)]]
    assert math.isnan(ax.lines[0].get_ydata()[1])


def test_plotting_changes_no_setting(ax):
    before = dict(dict.items(mpl.rcParams))
    ex.GaussianTree.chain([0.5]).plot(ax)
    exact(0.5).plot(ax.figure.add_subplot())
    assert dict(dict.items(mpl.rcParams)) == before
