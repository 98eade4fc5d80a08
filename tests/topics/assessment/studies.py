"""Simulated tables of the kinds that applied studies have."""

import numpy as np
import pandas as pd


def factor_scores(n, d, groups, rng, heavy=False):
    """Columns that share one common factor, and one with each of their group."""

    def noise(*shape):
        return rng.standard_t(4, shape) / np.sqrt(2) if heavy else rng.normal(size=shape)

    fixed = np.random.default_rng(0)
    common, own = fixed.uniform(0.3, 0.7, d), fixed.uniform(0.3, 1.0, d)
    return common * noise(n, 1) + own * noise(n, groups)[:, np.arange(d) % groups] + noise(n, d)


def mixed_study(n, rng, d=57, gaps=0.03):
    """Measurements, genotypes, yes-or-no answers and five-point items, with gaps."""
    frame = pd.DataFrame(factor_scores(n, d, 8, rng)).add_prefix("x")
    cuts = [None, (0.3, 1.6), (0.5,), (0.3, 1.6), None, (-1.2, -0.4, 0.4, 1.2)]
    for place, name in enumerate(frame):
        if points := cuts[place % len(cuts)]:
            frame[name] = pd.Categorical(np.digitize(frame[name], points))
    return frame.mask(rng.random(frame.shape) < gaps)


def returns(n, rng, d=452):
    """Heavy-tailed measurements in ten sectors."""
    return pd.DataFrame(factor_scores(n, d, 10, rng, heavy=True) / 100).add_prefix("s")


def case_control(n, rng, markers=51):
    """A site, three yes-or-no columns, two measurements, and genotypes in linked blocks."""
    fixed, site = np.random.default_rng(0), rng.integers(10, size=n)
    frame = pd.DataFrame({"site": pd.Categorical(site), "age": rng.normal(40 + site / 2, 7)})
    frame["bmi"] = rng.normal(20 + frame["age"] / 8, 4)
    for name, share in ("sex", 0.5), ("smoker", 0.3), ("case", 0.21):
        frame[name] = pd.Categorical(rng.random(n) < share + (site - 4.5) / 50)
    haplotypes = np.zeros((2, n))
    for marker in range(markers):
        linkage = fixed.choice([0, 0.7, 0.95, 0.99])
        haplotypes = linkage * haplotypes + np.sqrt(1 - linkage**2) * rng.normal(size=(2, n))
        frame[f"snp{marker}"] = pd.Categorical((haplotypes > fixed.uniform(0, 1)).sum(0))
    return frame.mask(rng.random(frame.shape) < 0.013)
