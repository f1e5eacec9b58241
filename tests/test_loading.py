import pickle
import shutil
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


NEW_FAMILY = """
import numpy as np
from measurekit.families.family import Family
from measurekit.measures.bases import Lebesgue
from measurekit.sets import Positive

class Maxwell(Family):
    domains = {"rate": Positive}
    reference = Lebesgue(Positive)

    @staticmethod
    def log_density(x, rate):
        return 2 * np.log(x) - rate * x**2 + 1.5 * np.log(rate) + np.log(4 / np.sqrt(np.pi))
"""


def test_one_new_file_adds_a_family(tmp_path):
    copy = shutil.copytree(mk.__path__[0], tmp_path / "measurekit")
    (copy / "families/continuous/maxwell.py").write_text(NEW_FAMILY)
    code = (
        "import measurekit as mk; assert 'Maxwell' in mk.__all__;"
        "assert abs(mk.Maxwell(2.0).moment(2) - 0.75) < 1e-9;"
        "post = mk.posterior(mk.Gamma(1, rate=1), lambda rate: mk.Maxwell(rate), [1.0, 2.0]);"
        "assert post.closed_form == mk.Gamma(4, rate=6)"
    )
    subprocess.run([sys.executable, "-c", code], check=True, cwd=tmp_path)


NEW_ENGINE = """
import math
from measurekit.engines.choice import Engine
from measurekit.expr import substitute

class Midpoint(Engine):
    rank, error, divergence = 0, 1e-3, None

    def __init__(self, log_density, x):
        self.log_total = substitute(log_density, {x: (x.lo + x.hi) / 2}) + math.log(x.hi - x.lo)

    @classmethod
    def taking(cls, problem):
        return cls(problem.log_density, *problem.variables) if problem.dimension == 1 else None
"""


def test_one_new_file_adds_an_engine(tmp_path):
    copy = shutil.copytree(mk.__path__[0], tmp_path / "measurekit")
    (copy / "engines/midpoint.py").write_text(NEW_ENGINE)
    code = (
        "import measurekit as mk, numpy as np; j = mk.Joint(x=mk.Uniform(0, 1), y=mk.Normal(0, 1));"
        "assert abs(j.with_density(lambda x: np.cos(x)).mass() - np.cos(0.5)) < 1e-12"
    )
    subprocess.run([sys.executable, "-c", code], check=True, cwd=tmp_path)
