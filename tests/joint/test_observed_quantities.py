"""Conditioning on derived quantities with kinks, flat pieces and many roots."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import measurekit as mk
from tests.compare import close

NORMAL, UNIT = mk.Normal(0, 1), mk.Uniform(0, 1)


@pytest.mark.parametrize(
    ("x", "y", "f", "value", "mean"),
    [
        (UNIT, UNIT, lambda x, y: np.maximum(x, y), 0.6, 0.45),
        (UNIT, UNIT, lambda x, y: np.clip(x + y, 0, 1), 1, 2 / 3),
        (UNIT, UNIT, lambda x, y: x > y, 1, 2 / 3),
        (UNIT, UNIT, lambda x, y: (x + y) % 1, 0.3, 0.5),
        (UNIT, UNIT, lambda x, y: np.sin(2 * np.pi * (x + y)), 0.5, 0.5),
        (NORMAL, NORMAL, lambda x, y: np.arctan2(y, x), 2, np.cos(2) * np.sqrt(np.pi / 2)),
        (mk.Poisson(2), mk.Poisson(3), lambda x, y: x + y, 5, 2),
        (mk.Poisson(2), NORMAL, lambda x, y: x * y, 0, 0),
    ],
)
def test_the_mean_given_a_derived_value(x, y, f, value, mean):
    close(mk.Joint(x=x, y=y, z=f).given(z=value)["x"].mean(), mean, 1e-8)


def test_a_sine_has_a_root_in_every_period():
    roots = np.add.outer([np.pi / 6, 5 * np.pi / 6], 2 * np.pi * np.arange(-9, 10))
    joint = mk.Joint(x=mk.Normal(0, 3), s=lambda x: np.sin(x))
    close(joint.given(s=0.5)["x"].mean(), np.average(roots, weights=stats.norm.pdf(roots, scale=3)))


_STEPS = [
    lambda x, y: np.floor(2 * x + y),
    lambda x, y: np.sign(x - y),
    lambda x, y: 1.0 * (np.maximum(x, y) > 0.5),
]


@settings(max_examples=8, deadline=None, derandomize=True)
@given(st.sampled_from(_STEPS), st.floats(0.6, 1.5), st.floats(0.1, 0.9))
def test_the_law_of_total_probability(step, width, level):
    joint = mk.Joint(x=UNIT, y=mk.Uniform(0, width), z=step)
    parts = zip(joint["z"].points, joint["z"].masses, strict=True)
    close(sum(mass * joint.given(z=z).prob(lambda x: x < level) for z, mass in parts), level, 1e-8)
