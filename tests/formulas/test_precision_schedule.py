import math

import numpy as np

from exponents.formulas.precision import precisions, refined, roundoff


def test_floats_come_first_and_the_digits_double_up_to_the_last():
    floats, *others = precisions(30, 100)
    assert floats is np
    assert [xp.library.dps for xp in others] == [30, 60, 100]
    assert roundoff(floats) > 1e-17 > 1e-29 > roundoff(others[0]) > 0


def test_more_digits_than_the_last_are_still_tried_once():
    assert [xp.library.dps for xp in precisions(500, floats=False)] == [500]


def test_only_small_or_refused_floats_are_refined():
    assert refined(lambda xp: 0.5 if xp is np else 1, small=0.1) == 0.5
    assert refined(lambda xp: math.nan if xp is np else 1, small=0.1) == 1
    assert refined(lambda xp: xp.exp(-1e-200) - 1, small=1e-4) == -1e-200
