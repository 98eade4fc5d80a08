"""Events of the empirical distribution, against SciPy's local solver and against a second."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import rel_entr, softmax

import exponents as ex
from tests.benchmarks.timing import Ratio, best_time

SECONDS, STARTS = 1.0, 20
CHAIN = ex.DiscreteTree.chain([0.2, 0.3])
GAUSSIAN = ex.GaussianTree.chain([0.5, 0.6])


def weak(Q):
    return Q.mutual_information(0, 1) <= 0.05


def tetrad(Q):
    m = Q.mean_product
    return m(0, 2) * m(1, 3) >= m(0, 1) * m(2, 3)


def by_local_solver(table, margin):
    """The best of some local solves, which proves nothing."""

    def tilted(x):
        return softmax(np.log(table).ravel() + x).reshape(table.shape)

    condition = {"type": "ineq", "fun": lambda x: margin(tilted(x))}
    options = {"method": "SLSQP", "constraints": condition, "tol": 1e-12}
    starts = np.random.default_rng(0).normal(size=(STARTS, table.size))
    found = [minimize(lambda x: rel_entr(tilted(x), table).sum(), x, **options) for x in starts]
    return min(each.fun for each in found if each.success)


def information_margin(q):
    return 0.05 - rel_entr(q, np.outer(q.sum(1), q.sum(0))).sum()


def tetrad_margin(q):
    def m(u, v):
        return np.einsum(q, range(4), [u, v]).ravel() @ [1, -1, -1, 1]

    return m(0, 2) * m(1, 3) - m(0, 1) * m(2, 3)


def solver_ratio(job, model, event, margin):
    table = model.joint()
    assert np.isclose(ex.sanov(model, event).value, by_local_solver(table, margin), rtol=1e-6)
    ours = best_time(lambda: ex.sanov(model, event))
    theirs = best_time(lambda: by_local_solver(table, margin), 1)
    return Ratio(job, f"SLSQP from {STARTS} starts", ours, theirs, 2)


def ratios():
    yield solver_ratio("a weak pair", ex.DiscreteTree.chain([0.2]), weak, information_margin)
    yield solver_ratio("a tetrad", ex.DiscreteTree.chain([0.13] * 3), tetrad, tetrad_margin)
    jobs = {
        "a share": lambda: ex.sanov(CHAIN, lambda Q: Q.probability({0: 1}) >= 0.7),
        "two Gaussian correlations": lambda: ex.sanov(
            GAUSSIAN, lambda Q: (Q.correlation(0, 1) <= 0.3) & (Q.correlation(1, 2) >= 0.8)
        ),
        "a weak pair, to 50 digits": lambda: ex.sanov(CHAIN, weak, digits=50),
        "a weak pair at 1e-100": lambda: ex.error_probability(CHAIN, 4050, event=weak, rng=0),
    }
    for job, run in jobs.items():
        yield Ratio(job, f"{SECONDS:g} s", best_time(run), SECONDS, 1)
