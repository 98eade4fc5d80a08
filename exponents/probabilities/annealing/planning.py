"""Pilot runs: which strata matter, and how each is best reached.

Every stratum gets a small pilot run of its own, so that none can crowd out another. A pilot ends
early once its ``E[exp(-t D)]``, which is an upper limit on the stratum, is negligible. A small
statistic is also searched for modes off the pilot's path. The strata that matter get a second,
larger pilot. Where one search finds what the other cannot account for, the question is refused.
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import log_softmax, logsumexp, softmax

from exponents.formulas.arithmetic import Array
from exponents.probabilities.annealing.estimator import Estimator
from exponents.probabilities.annealing.local_minima import (
    Mixture,
    mixture_of_minima,
    widened,
    with_samples,
    without_gaps,
)
from exponents.probabilities.annealing.stratum import Law, Stratum
from exponents.probabilities.annealing.tempering import (
    INFINITE,
    LEAST_SIZE,
    MOST_BYTES,
    Pilot,
    Schedule,
    Start,
    drawn,
)
from exponents.probabilities.annealing.weights import effective_share, log_mean
from exponents.probabilities.running import OutOfReach

# A second pilot has at least this many samples for each unit of variance, and more while that
# takes under this share of the time of the trials. A small one could lose a mode.
_PILOT_PER_VARIANCE, _PILOT_TIME_SHARE = 6, 0.1
# The strata that are left out add up to this share of the precision. It allows for a first pilot
# that is too low by a factor of 100.
_NEGLECTED_SHARE = 1e-3
# Strata, or modes, that add up to this share of the precision need no second look.
_MINOR_SHARE = 0.3
# A pilot has missed a mode if the mixture gives that this many times the mass.
_MISSED = 5.0
# Up to here a law at one of the pilot's samples also covers the errors around it.
_FEW_DIMENSIONS = 16
# So many draws weigh a mixture, and it is used if at most so many tell as much as one sample.
_MIXTURE_DRAWS, _MOST_MIXTURE_DRAWS = 8192, 5000


class StratumPlan:
    """What the pilot run and the search for minima have found of one stratum."""

    def __init__(self, stratum: Stratum, pilot: Pilot) -> None:
        self.stratum, self.pilot, self.schedule = stratum, pilot, pilot.schedule
        #: A law for each minimum, and the wider mixture from which samples are drawn.
        self._mixture: Mixture | None = None
        self._law: Law = stratum.moves
        #: The logarithm of the mass of each of the mixture's laws, and its draws for one sample.
        self._log_masses, self._draws = np.array([-math.inf]), math.inf

    @property
    def log_total(self) -> float:
        """The larger estimate of the probability of all copies of the stratum."""
        log = max(self.schedule.log_probability, float(np.logaddexp.reduce(self._log_masses)))
        return log + math.log(self.stratum.copies)

    @property
    def is_reached(self) -> bool:
        return self.schedule.arrived or self._mixture is not None

    def search(self, cost: float, rng: np.random.Generator) -> None:
        """Look for the modes that cost about so many nats or fewer, and weigh them."""
        known = [self.stratum.moves.fitted(self.pilot.particles)] if self.schedule.arrived else []
        if (mixture := mixture_of_minima(self.stratum, cost, known, rng)) is None:
            return
        self._law = law = widened(mixture, self.stratum, rng)
        if self.schedule.arrived and self.stratum.moves.dimension <= _FEW_DIMENSIONS:
            self._law = with_samples(self.pilot.particles.inside(), law, self.stratum, cost)
        fresh = drawn(self.stratum, self._law, _MIXTURE_DRAWS, rng)
        if len(inside := fresh.inside()):
            terms = mixture.log_terms(inside.states, inside.statistics)
            logs = self._law.log_ratios(inside.states, inside.statistics)
            parts = logs + log_softmax(terms, axis=0)
            self._log_masses = logsumexp(parts, axis=1) - math.log(len(fresh))
            self._mixture, self._draws = mixture, len(fresh) / len(inside) / effective_share(logs)

    def has_one_mode(self, log_minor: float) -> bool:
        """Whether all known modes but one add up to under ``exp(log_minor)``."""
        if self._mixture is None:
            return True
        log_others = np.logaddexp.reduce(np.sort(self._log_masses)[:-1], initial=-math.inf)
        return self._mixture.is_complete and log_others + math.log(self.stratum.copies) < log_minor

    @property
    def is_covered(self) -> bool:
        """Whether the mixture has a law for every minimum, and is worth drawing from."""
        complete = self._mixture is not None and self._mixture.is_complete
        return complete and self._draws <= _MOST_MIXTURE_DRAWS

    def chosen(self, log_minor: float, only_mixture: bool = False) -> Schedule | None:
        """The cheaper way to the stratum that misses under ``exp(log_minor)``, if there is one."""
        tempered, mixture = self.schedule, self._mixture
        if mixture is None:
            return tempered
        log_mass, draws, missed = float(logsumexp(self._log_masses)), self._draws, True
        if not mixture.is_complete:
            agrees = tempered.arrived and log_mass < tempered.log_probability + math.log(_MISSED)
            if agrees or self.log_total > log_minor:
                return tempered if agrees else None
        if tempered.arrived:
            inside = self.pilot.particles.inside()
            terms = mixture.log_terms(inside.states, inside.statistics)
            # The pilot's samples show the variance that the mixture's own draws would hide.
            logs = self._law.log_ratios(inside.states, inside.statistics)
            logs += tempered.log_probability - 2 * log_mass
            if tempered.log_probability + math.log(self.stratum.copies) > log_minor:
                draws = max(draws, math.exp(min(log_mean(logs), 100)))
            shares = softmax(terms, axis=0).mean(axis=1) + 1e-300
            lacking = self._log_masses > np.log(_MISSED * shares) + tempered.log_probability
            log_lacking = np.logaddexp.reduce(self._log_masses[lacking], initial=-math.inf)
            missed = log_lacking + math.log(self.stratum.copies) > log_minor
        missed |= only_mixture
        start = Start(INFINITE, self._law, math.ceil(min(draws, _MOST_MIXTURE_DRAWS)))
        direct = Schedule(self.stratum, [], log_mass, True, start)
        if draws > _MOST_MIXTURE_DRAWS and self.log_total > log_minor:
            return None if missed else tempered
        # Unless it is needed, a mixture must rest on enough draws for its variance to be known.
        dearer = (
            draws > _MIXTURE_DRAWS / LEAST_SIZE
            or direct.sample_seconds * direct.variance > tempered.sample_seconds * tempered.variance
        )
        return tempered if dearer and not missed else direct


def planned_estimators(
    strata: Sequence[Stratum], rtol: float, samples: float, rng: np.random.Generator, stop: Array
) -> list[Estimator]:
    """An estimator for each stratum that matters to so many effective ``samples``."""
    log_neglected = math.log(_NEGLECTED_SHARE * rtol / sum(each.copies for each in strata))
    direct, left, log_total = _shortcuts(strata, log_neglected, rng, stop)
    plans, log_total = _first_look(left, log_total, log_neglected, samples, rng, stop)
    if stop[0]:
        return []
    plans = [plan for plan in plans if plan.log_total >= log_total + log_neglected]
    direct = [each for each in direct if each.log_total >= log_total + log_neglected]
    return [*direct, *_schedules(plans, log_total, rtol, samples, rng, stop)]


def _shortcuts(
    strata: Sequence[Stratum], log_neglected: float, rng: np.random.Generator, stop: Array
) -> tuple[list[Estimator], list[Stratum], float]:
    """The estimators that need no tempering, the strata left to it, and the first ones' total."""
    shortcuts = {each: way for each in strata if not stop[0] and (way := each.shortcut())}
    left = [stratum for stratum in strata if stratum not in shortcuts]
    estimators, log_total, log_known = [], -math.inf, -math.inf
    for stratum in sorted(shortcuts, key=lambda each: shortcuts[each].distance):
        # A shortcut's tables are large, so it is let go unless its estimator holds it.
        found = shortcuts.pop(stratum).tuned(log_known + log_neglected, rng, stop)
        log_known = float(np.logaddexp(log_known, found.log_total))
        if found.estimator is not None:
            estimators.append(found.estimator)
            log_total = float(np.logaddexp(log_total, found.log_total))
        elif not found.is_negligible:
            left.append(stratum)
    return estimators, left, log_total


def _schedules(
    plans: list[StratumPlan],
    log_total: float,
    rtol: float,
    samples: float,
    rng: np.random.Generator,
    stop: Array,
) -> list[Schedule]:
    """The cheapest sure way to each stratum, after a second pilot run where it matters."""
    log_minor, schedules = log_total + math.log(_MINOR_SHARE * rtol / max(len(plans), 1)), []
    for plan in plans:
        one_mode = plan.has_one_mode(log_minor)
        share = math.exp(min(0.0, plan.log_total - log_total))
        # Tempering is slow between several modes, so it is spared where the mixture covers them.
        if not one_mode and plan.is_covered and (schedule := plan.chosen(log_minor, True)):
            schedules.append(schedule)
            continue
        if plan.log_total > log_minor and plan.schedule.arrived and not stop[0]:
            _second_pilot(plan, samples * share, plan.stratum.may_fit and one_mode, rng, stop)
        if not plan.is_reached or (schedule := plan.chosen(log_minor)) is None:
            raise OutOfReach(
                "annealing found no sure path to one kind of error, and cannot show that it is "
                "negligible; take a smaller n, or method='simulate' or 'bound'"
            )
        schedules.append(schedule)
    for schedule in schedules:
        if (start := schedule.start) is not None and isinstance(start.law, Mixture):
            law = without_gaps(start.law, schedule.stratum, -schedule.log_probability, rng, stop)
            schedule.start = start._replace(law=law)
    return schedules


def _first_look(
    strata: Sequence[Stratum],
    log_total: float,
    log_neglected: float,
    samples: float,
    rng: np.random.Generator,
    stop: Array,
) -> tuple[list[StratumPlan], float]:
    """The plans of the strata that may matter, and ``log_total`` with them.

    The nearest are tried first, to rule out others.
    """
    distances = [0.0 if stop[0] else _distance(each, rng) for each in strata]
    plans = []
    for index in np.argsort(distances, kind="stable").tolist():
        if stop[0]:
            break
        stratum, log_copies = strata[index], math.log(strata[index].copies)
        plan = StratumPlan(stratum, Pilot(stratum, LEAST_SIZE, stratum.may_fit, rng, stop))
        plan.pilot.run(log_total + log_neglected - log_copies, samples)
        log_known = log_total - log_copies
        if plan.schedule.arrived or log_total == -math.inf:
            log_known = max(log_known, plan.schedule.log_probability)
        plan.search(max(0.0, -log_known), rng)
        if plan.is_reached:
            log_total = float(np.logaddexp(log_total, plan.log_total))
        if plan.log_total >= log_total + log_neglected:
            plans.append(plan)
    return plans, log_total


def _distance(stratum: Stratum, rng: np.random.Generator) -> float:
    """The mean deficit under the model, which the stratum is told, in standard deviations."""
    if LEAST_SIZE * stratum.moves.size > 8 * MOST_BYTES:
        raise OutOfReach("these samples are too large for annealing; take method='simulate'")
    deficits = stratum.deficits(stratum.moves.draw(rng, LEAST_SIZE)[1])
    stratum.usual_deficit = float(deficits.mean()) or 1.0
    return float(deficits.mean() / (deficits.std() + 1e-300))


def _second_pilot(
    plan: StratumPlan, samples: float, fits: bool, rng: np.random.Generator, stop: Array
) -> None:
    per_variance = max(_PILOT_PER_VARIANCE, _PILOT_TIME_SHARE * samples)
    pilot = Pilot(plan.stratum, plan.schedule.size(per_variance), fits, rng, stop)
    if pilot.run(-math.inf, samples).arrived:
        plan.pilot, plan.schedule = pilot, pilot.shortened()
