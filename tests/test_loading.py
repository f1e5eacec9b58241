import pickle
import subprocess
import sys

import pytest

import measurekit as mk


def test_importing_leaves_the_upper_layers_and_the_collector_alone():
    code = "import gc, sys, measurekit; assert gc.isenabled() and 'measurekit.bayes' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_every_public_name_is_listed_and_loads():
    names = {}
    exec("from measurekit import *", names)
    assert {"posterior", "convolve", "kl", "Normal", "MeasureError"} <= set(mk.__all__) <= set(names)
    assert set(mk.__all__) <= set(dir(mk))


def test_an_unknown_name_is_an_attribute_error():
    with pytest.raises(AttributeError, match="no attribute 'Gaussian'"):
        mk.Gaussian  # noqa: B018


@pytest.mark.parametrize(
    "law", [mk.Lebesgue(mk.Positive), mk.Exponential(rate=1), mk.Joint(a=mk.Exponential(rate=1))], ids=repr
)
def test_a_pickle_alone_loads_the_named_laws(law):
    code = (
        "import pickle, sys; law = pickle.load(sys.stdin.buffer); import numpy as np;"
        "law = law['a'] if hasattr(law, 'names') else law;"
        "print(type(law.with_density(lambda x: x**2 * np.exp(-x)).normalize().closed_form).__name__)"
    )
    found = subprocess.run([sys.executable, "-c", code], input=pickle.dumps(law), capture_output=True)
    assert found.stdout.split() == [b"Gamma"], found.stderr


def test_threads_may_ask_for_the_first_names_at_once():
    code = (
        "import measurekit as mk; from concurrent.futures import ThreadPoolExecutor as Pool;"
        "list(Pool(4).map(lambda name: getattr(mk, name), ['Joint', 'Gamma', 'Dirac', 'Interval']));"
        "import gc; assert gc.isenabled()"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
