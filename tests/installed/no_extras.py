"""What the installed wheel holds, and what it does with no extras. `.ci/installed` runs this."""

import doctest
import importlib.metadata
import importlib.util
import re
from pathlib import Path

import sympy as sp

import measurekit as mk
from measurekit import testing

ROOT = Path(__file__).parents[2]


def check_the_wheel_holds_the_sources_and_no_more():
    files = importlib.metadata.files("measurekit-bayes")
    held = {str(each) for each in files if each.suffix != ".pyc" and not each.parts[0].endswith(".dist-info")}
    sources = {each.relative_to(ROOT).as_posix() for each in (ROOT / "measurekit").rglob("*.py")}
    assert not (difference := held ^ {*sources, "measurekit/py.typed"}), difference
    assert ROOT not in Path(mk.__file__).parents


def check_the_readmes_snippet():
    session = "\n".join(re.findall(r"```pycon\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.DOTALL))
    test = doctest.DocTestParser().get_doctest(session, {}, "README.md", "README.md", 0)
    result = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE).run(test)
    assert result.attempted and not result.failed


def check_a_symbolic_answer():
    a = sp.Symbol("a", positive=True)
    assert mk.Exponential(rate=a).var() == 1 / a**2


def check_a_derivation():
    steps = mk.derive(mk.posterior(mk.Beta(1, 1), mk.Bernoulli, [1, 1, 0]))
    assert "Beta(3, 2)" in str(steps) and "Beta" in steps.latex() and steps._repr_html_()


def check_the_testing_kits_checks():
    testing.check_measure(mk.Normal(0, 1).censor(lower=0))


def check_a_missing_extra_gives_its_install_command():
    post = mk.posterior(mk.Beta(1, 1), mk.Bernoulli, [1, 1, 0])
    uses = {
        "matplotlib": lambda: mk.plot(post),
        "pandas": post.summary().to_pandas,
        "arviz": post.to_arviz,
        "hypothesis": lambda: testing.sets(),
    }
    for package, use in uses.items():
        assert importlib.util.find_spec(package) is None, package
        try:
            use()
        except ImportError as error:
            assert "pip install" in str(error), error
        else:
            raise AssertionError(f"{package} was not needed")


if __name__ == "__main__":
    for check in [value for name, value in globals().items() if name.startswith("check_")]:
        check()
