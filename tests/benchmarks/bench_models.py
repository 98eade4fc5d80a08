"""Filling the gaps of a questionnaire, against a loop over cells and against NumPy."""

import numpy as np
import pandas as pd

import exponents as ex
from tests.benchmarks.timing import Ratio, best_time

ROWS, ITEMS, GAPS = 2800, 25, 3900
SECONDS = 0.1


def with_gaps(rows, rng):
    rows = np.array(rows, dtype=float)
    rows.flat[rng.choice(rows.size, GAPS, replace=False)] = np.nan
    return rows


def discrete_ratios(rng):
    model = ex.DiscreteTree.chain([0.4] * (ITEMS - 1), 6)
    rows = with_gaps(model.sample(ROWS, rng=rng), rng)
    frame, cells = pd.DataFrame(rows), np.argwhere(np.isnan(rows))[:100]

    def by_cell():
        given = [pd.Series(rows[row]).dropna().to_dict() for row in cells[:, 0]]
        return list(map(model.marginal, cells[:, 1].tolist(), given))

    filled = model.impute(frame).to_numpy()[tuple(cells.T)].astype(int)
    marginals = np.array(by_cell())
    assert np.allclose(marginals[np.arange(100), filled], marginals.max(1))
    ours, job = best_time(lambda: model.impute(frame)), f"impute {GAPS:,} six-point cells"
    yield Ratio(job, "a loop over marginal", ours, best_time(by_cell, 1) * GAPS / 100, 150)
    yield Ratio(job, f"{SECONDS} s", ours, SECONDS, 1)


def gaussian_ratio(rng):
    model = ex.GaussianTree.chain([0.6] * (ITEMS - 1))
    rows, covariance = with_gaps(model.sample(ROWS, rng=rng), rng), model.covariance
    frame = pd.DataFrame(rows)

    def with_numpy():
        filled = rows.copy()
        for row, gaps in zip(filled, np.isnan(rows), strict=True):
            if gaps.any():
                seen = covariance[~gaps]
                row[gaps] = np.linalg.solve(seen[:, ~gaps], row[~gaps]) @ seen[:, gaps]
        return filled

    assert np.allclose(model.impute(frame), with_numpy())
    ours = best_time(lambda: model.impute(frame))
    return Ratio(f"impute {GAPS:,} Gaussian cells", "NumPy", ours, best_time(with_numpy), 2)


def ratios():
    rng = np.random.default_rng(0)
    yield from discrete_ratios(rng)
    yield gaussian_ratio(rng)
