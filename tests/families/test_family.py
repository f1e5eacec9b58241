import pickle

import numpy as np
import pytest

import measurekit as mk


def test_params_are_read_only_after_unpickling():
    law = pickle.loads(pickle.dumps(mk.Normal([0.0, 1.0], [1.0, 2.0])))
    for value in law.params.values():
        with pytest.raises(ValueError, match="read-only"):
            value[0] = 5


def test_a_lone_keyword_is_asked_for_by_name():
    with pytest.raises(TypeError, match="Weibull needs its scale given by name, as scale="):
        mk.Weibull(2, 3)


@pytest.mark.parametrize("sd", [1e-30, 1e-120, 1e-200, 3e-222, 1e-290])
def test_a_tiny_spread(sd):
    law = mk.Normal(0, sd)
    assert law.std() / sd == pytest.approx(1, rel=1e-8)
    assert law.expect(lambda x: (x / sd) ** 2) == pytest.approx(1, rel=1e-8)


@pytest.mark.parametrize("family", [mk.Gamma, mk.InverseGamma])
def test_tails_at_and_below_zero(family):
    law, x = family(4.5, scale=2), np.array([-1e6, -1.0, -0.0, 0.0])
    assert np.all(law.logcdf(x) == -np.inf)
    assert np.all(law.logsf(x) == 0)
