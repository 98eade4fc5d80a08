"""Reference values, computed without this package, and the models that they describe."""

import json
from pathlib import Path

import exponents as ex

REFERENCE = json.loads(Path(__file__).with_name("reference.json").read_text())
#: Rates outside the convex range, of large alphabets, and far tails.
FRONTIER = json.loads(Path(__file__).with_name("frontier.json").read_text())


def discrete_model(case):
    transitions = {(parent, child): matrix for parent, child, matrix in case["transitions"]}
    tree = ex.DiscreteTree({0: case["root"]}, transitions)
    return tree.with_noise(case["noise"]) if "noise" in case else tree


def gaussian_model(case):
    return ex.GaussianTree({(u, v): rho for u, v, rho in case["edges"]})
