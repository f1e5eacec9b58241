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
