"""Reference values, computed without this package, and the models that they describe."""

import json
from pathlib import Path

import exponents as ex

REFERENCE = json.loads(Path(__file__).with_name("reference.json").read_text())


def discrete_model(case):
    transitions = {(parent, child): matrix for parent, child, matrix in case["transitions"]}
    return ex.DiscreteTree({0: case["root"]}, transitions)


def gaussian_model(case):
    return ex.GaussianTree({(u, v): rho for u, v, rho in case["edges"]})
