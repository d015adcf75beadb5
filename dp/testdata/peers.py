"""Print peers.json: the figures of dp-accounting and Opacus that the tests compare with."""

import itertools
import json
import math
import sys
from collections.abc import Iterator
from importlib.metadata import version

from dp_accounting.pld import privacy_loss_distribution
from opacus.accountants import PRVAccountant
from scipy.optimize import brentq

DELTAS = (1e-5, 1e-8)
CASES = [
    *itertools.product((0.001, 0.01, 0.1, 0.5, 1), (0.8, 1.5, 5), (1, 30, 1000)),
    (0.04, 1.5, 2250),
    (0.004, 1.1, 15_000),
    (0.01, 0.5, 500),
    (0.001, 1, 100_000),
    (0.001, 2, 1_000_000),
]
TARGETS = [(0.04, 8, 2250), (0.1, 1, 100), (0.01, 3, 10_000), (1, 2, 20)]


def google(rate: float, noise: float, releases: int) -> privacy_loss_distribution.PrivacyLossDistribution:
    """Return the pessimistic distribution, on a grid that is fine beside one loss."""
    step = min(1e-3, rate / noise / 100)
    one = privacy_loss_distribution.from_gaussian_mechanism(noise, sampling_prob=rate, value_discretization_interval=step)
    return one.self_compose(releases)


def opacus(rate: float, noise: float, releases: int, delta: float, about: float) -> dict[str, float]:
    """Return the lower and upper bounds of the PRV accountant, where it has any."""
    accountant = PRVAccountant()
    accountant.history = [(noise, rate, releases)]
    errors = {"eps_error": max(0.001, about / 500, releases / 5e7), "delta_error": delta / 1000}
    try:
        # get_epsilon returns only the last of these three.
        lower, _, upper = accountant._get_dprv(**errors).compute_epsilon(delta, **errors)
    except (RuntimeError, ValueError) as error:
        print(rate, noise, releases, delta, error, file=sys.stderr)
        return {}
    return {"opacus_lower": float(lower), "opacus_upper": float(upper)} if math.isfinite(upper) else {}


def cases() -> Iterator[dict[str, float]]:
    for rate, noise, releases in CASES:
        distribution = google(rate, noise, releases)
        for delta in DELTAS:
            epsilon = float(distribution.get_epsilon_for_delta(delta))
            case = {"rate": rate, "noise": noise, "releases": releases, "delta": delta, "dp_accounting": epsilon}
            yield case | opacus(rate, noise, releases, delta, epsilon)


def least_noise(rate: float, epsilon: float, releases: int) -> dict[str, float]:
    def excess(noise: float) -> float:
        return google(rate, noise, releases).get_epsilon_for_delta(DELTAS[0]) - epsilon

    noise = brentq(excess, 1, 20, xtol=1e-6)
    return {"rate": rate, "epsilon": epsilon, "releases": releases, "delta": DELTAS[0], "dp_accounting": noise}


def lines(rows: Iterator[dict[str, float]]) -> str:
    return "[\n" + ",\n".join(json.dumps(row) for row in rows) + "\n]"


if __name__ == "__main__":
    versions = json.dumps({name: version(name) for name in ("dp-accounting", "opacus", "numpy", "scipy")})
    noises = lines(least_noise(*target) for target in TARGETS)
    print(f'{{"versions": {versions},\n"cases": {lines(cases())},\n"noises": {noises}}}')
