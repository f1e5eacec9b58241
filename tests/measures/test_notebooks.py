"""What notebooks show."""

from xml.etree import ElementTree

import numpy as np
import pytest
import sympy

import measurekit as mk
from measurekit.engines.line import LineDensity

NASTY = "<b>$x$ & y"


def parsed(thing):
    return ElementTree.fromstring(f"<div>{thing._repr_html_()}</div>")


def rows(thing):
    return [["".join(cell.itertext()) for cell in row] for row in parsed(thing).iter("tr")][1:]


def test_a_mixed_law_lists_its_parts():
    assert rows(mk.Normal(0, 1).censor(lower=1)) == [
        ["1", "atom", "0.8413"],
        ["1 to inf", "density", "0.1587"],
    ]


def test_a_long_list_is_cut_short():
    assert rows(mk.Discrete(np.arange(10_000), np.ones(10_000)))[-1] == ["…", "9,988 more", ""]


def test_nothing_is_integrated(monkeypatch):
    measure = mk.Normal(0, 1).with_density(lambda x: np.exp(np.cos(x))) + mk.Dirac(2)
    monkeypatch.setattr(LineDensity, "__init__", lambda *_: pytest.fail("a quadrature was started"))
    assert rows(measure) == [["2", "atom", "1"], ["-inf to inf", "density", ""]]


@pytest.mark.parametrize(
    "measure",
    [
        mk.Normal(sympy.Symbol("m"), 1),
        mk.Joint(x=mk.Normal(sympy.Symbol("m"), 1)),
        mk.Normal([0, 1], 1),
        mk.Dirichlet([1, 2]),
        mk.Lebesgue() + mk.Counting(mk.Naturals),
        0 * mk.Normal(0, 1),
        mk.Poisson(2).map(np.sqrt),
        mk.compound(mk.Poisson(2), mk.LogNormal(0, 1)),
        mk.posterior(mk.Beta(1, 1), lambda p: mk.Bernoulli(p), [1]),
    ],
    ids=repr,
)
def test_every_measure_shows_its_repr(measure):
    assert parsed(measure).find("p/code").text == repr(measure)


def test_users_text_is_escaped_and_kept_from_mathjax():
    labels = mk.Discrete({NASTY: 0.5, "b": 0.5})
    summary = mk.posterior(labels, lambda c: mk.Normal(float(c == "b"), 1), [0.5]).summary()
    for thing in (labels, mk.Joint(**{NASTY: mk.Normal(0, 1)}), summary, mk.Undominated((NASTY,), ())):
        tree = parsed(thing)
        in_code = "".join(each.text for each in tree.iter("code"))
        assert NASTY in in_code and in_code.count("$") == "".join(tree.itertext()).count("$")


def test_a_verdict_reads_as_it_prints():
    for model in (lambda w: mk.Dirac(w), lambda t: mk.Uniform(0, t)):
        verdict = mk.domination(model)
        assert "".join(parsed(verdict).itertext()) == repr(verdict)
