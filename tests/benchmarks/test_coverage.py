"""Nothing is timed here: the wide benchmark must only name every public call."""

import inspect
import re
from pathlib import Path

import measurekit as mk

SOURCE = "".join(path.read_text() for path in Path(__file__).parent.glob("wide_*.py"))


def test_the_wide_benchmark_calls_every_public_function_and_method():
    classes = mk.JointPosterior, mk.Likelihood
    methods = {name for each in classes for name, _ in inspect.getmembers(each, inspect.isfunction)}
    functions = {name for name in mk.__all__ if inspect.isfunction(getattr(mk, name))}
    wanted = {name for name in methods | functions if name[0] != "_"}
    assert not wanted - set(re.findall(r'[."](\w+)[("]', SOURCE))
