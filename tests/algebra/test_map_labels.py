import numpy as np
import pytest
from scipy import special

import measurekit as mk
from measurekit.errors import UntraceableError


def test_a_density_mapped_to_labels():
    law = mk.Normal(0.5, 1).map(lambda x: np.where(x > 0, "a", "b"))
    assert law.pdf(["a", "b"]) == pytest.approx(special.ndtr([0.5, -0.5]), rel=1e-12)


def test_nested_and_repeated_labels():
    law = mk.Uniform(0, 10).map(lambda x: np.where(x < 1, "end", np.where(x < 8, "middle", "end")))
    assert law.pdf(["end", "middle"]) == pytest.approx([0.3, 0.7], rel=1e-12)
    law = mk.Uniform(0, 10).map(lambda x: np.select([x < 1, x < 8], ["low", "middle"], "high"))
    assert law.pdf(["low", "middle", "high"]) == pytest.approx([0.1, 0.7, 0.2], rel=1e-12)


def test_several_variables_mapped_to_labels():
    pair = mk.Joint(x=mk.Exponential(rate=1), y=mk.Exponential(rate=3))
    assert pair.map(lambda x, y: np.where(x < y, "x", "y")).pdf("x") == pytest.approx(0.25, rel=1e-8)


@pytest.mark.parametrize(
    "function", [lambda x: np.where(x > 0, "a", "b") == "a", lambda x: np.where(x > 0, "a", x)]
)
def test_a_traced_label_is_no_number(function):
    with pytest.raises(UntraceableError, match="not a number"):
        mk.Normal(0, 1).map(function)
