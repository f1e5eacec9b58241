import subprocess
import sys

import numpy as np
import pytest
from hypothesis import Phase, find, given, settings

import measurekit as mk
from measurekit import testing
from measurekit.testing.catalogue import PROBLEMS

NAMES = {name: getattr(mk, name) for name in mk.__all__} | {"np": np, "inf": np.inf}
SEARCH = settings(max_examples=500, phases=[Phase.generate])


def has_an_atom_on_an_edge(m):
    return m.continuous.mass() > 0 and m.cdf(m.quantile(0)) > 0


def has_a_pole(m):
    return np.any(m.pdf(np.arange(-8, 9) / 2) == np.inf)


def has_a_gap(m):
    return not m.atoms.mass() and len(m.support.intervals) > 1


def has_a_heavy_tail(m):
    return m.sf(1e6) > 1e-20


@pytest.mark.parametrize("is_hard", [has_an_atom_on_an_edge, has_a_pole, has_a_gap, has_a_heavy_tail])
def test_hard_measures_are_reached(is_hard):
    assert is_hard(find(testing.probability_measures(), is_hard, settings=SEARCH))


@pytest.mark.parametrize("mass", [0, np.inf])
def test_masses_that_cannot_be_normalised_are_reached(mass):
    assert find(testing.measures(), lambda m: m.mass() == mass, settings=SEARCH).mass() == mass


def test_moving_atoms_are_reached():
    def moves(problem):
        return isinstance(mk.domination(problem[1], problem[0]), mk.Undominated)

    assert moves(find(testing.bayes_problems(), moves, settings=SEARCH))


def test_a_failure_shrinks_to_one_named_law_that_prints_as_code():
    found = find(testing.probability_measures(), lambda m: m.continuous.mass() > 0)
    assert isinstance(found, mk.Family)
    assert eval(repr(found), NAMES) == found


@given(testing.maps())
def test_a_map_prints_as_its_code(f):
    x = np.linspace(-3, 3, 25)
    assert eval(repr(f), NAMES)(x).tolist() == f(x).tolist()


@pytest.mark.parametrize("model", [model for _, model in PROBLEMS], ids=repr)
def test_a_model_prints_as_its_code(model):
    values = [0.25] * (1 + repr(model).split(":")[0].count(","))
    assert repr(eval(repr(model), NAMES)(*values)) == repr(model(*values))


@given(testing.bayes_problems())
def test_a_problem_has_a_posterior(problem):
    assert mk.posterior(*problem).mass() == pytest.approx(1, rel=1e-8)


def test_without_hypothesis_the_checks_work_and_the_strategies_say_what_to_install():
    code = (
        "import sys; sys.modules['hypothesis'] = None; import measurekit as mk;"
        "from measurekit import testing;"
        "testing.check_measure(mk.Dirac(0)); print('checked'); testing.sets()"
    )
    found = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert found.stdout == "checked\n"
    assert 'pip install ".[testing]"' in found.stderr
