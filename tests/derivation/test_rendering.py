"""Every kind of measure renders, and names and labels stay text."""

import re
from xml.etree import ElementTree

import numpy as np
import pytest
import sympy as sp
from latex2mathml.converter import convert

import measurekit as mk

a, y1 = sp.symbols("a y1", positive=True)
LABEL = r"<b>50% & $x_1^2$ {#~\input"
N, U = mk.Normal(0, 1), mk.Uniform(0, 1)
X = np.random.default_rng(0).normal(size=(30, 6))


def pair():
    return mk.Joint(s=mk.Gamma(2, rate=1), x=lambda s: mk.Normal(0, s))


def regression(prior):
    return mk.posterior(prior, lambda beta: mk.Normal(X @ beta, 1), X[:, 0] + np.sin(np.arange(30)))


MEASURES = {
    "family": lambda: mk.Poisson(2),
    "symbolic family": lambda: mk.Poisson(a),
    "batch": lambda: mk.Normal([0, 1], 1).map(np.exp),
    "base": lambda: mk.Lebesgue(),
    "zero": lambda: 0 * N,
    "sum": lambda: mk.Dirac(0) + mk.Counting(mk.Integers),
    "mixture": lambda: mk.Mixture([N, U], [0.5, 0.5]),
    "truncated": lambda: N.given(lambda x: x > 1).scale(-2),
    "tilted": lambda: U.with_density(lambda x: np.sin(x)).normalize(),
    "periodic": lambda: N.map(np.sin),
    "rounded": lambda: N.map(np.floor),
    "constant": lambda: N.map(lambda x: 1.0),
    "vector": lambda: mk.Dirichlet([1, 2, 3]),
    "entry": lambda: mk.Dirichlet([1, 2, 3])[0],
    "moved vector": lambda: mk.MultivariateNormal([0, 0], np.eye(2)).shift([1, 2]),
    "product": lambda: N.iid(3).map(np.sum),
    "convolution": lambda: mk.convolve(U, N),
    "compound": lambda: mk.compound(mk.Poisson(2), U),
    "joint": pair,
    "marginal": lambda: pair()["x"],
    "given": lambda: pair().given(x=1.0),
    "image": lambda: pair().map(lambda s, x: x / s),
    "named image": lambda: pair().map(lambda s: {"v": s**2}),
    "no rows": lambda: mk.posterior(N, lambda m: mk.Normal(m, 1), []),
    "improper": lambda: mk.posterior(mk.Lebesgue(), lambda m: mk.Normal(m, 1), [1, 2]).update([3]),
    "moving edge": lambda: mk.posterior(mk.Pareto(2, scale=1), lambda t: mk.Uniform(0, t), [1, 2]),
    "between": lambda: mk.posterior(N, lambda m: mk.Normal(m, 1), mk.Between([0, 1], [1, 1])),
    "summary": lambda: mk.posterior(N, lambda m: mk.Normal(m, 1), mk.NormalSummary(n=9, mean=1, var=2)),
    "shares": lambda: mk.posterior(mk.Dirichlet([1, 1, 1]), lambda p: mk.Categorical(p), [0, 1, 1]),
    "vector rows": lambda: mk.posterior(N.iid(2), lambda m: mk.MultivariateNormal(m, np.eye(2)), X[:, :2]),
    "regression": lambda: regression(N.iid(6)),
    "spike and slab": lambda: regression((0.5 * mk.Dirac(0) + 0.5 * N).iid(6)),
    "finite prior": lambda: mk.posterior(mk.Discrete([1, 2], [0.5, 0.5]), lambda r: mk.Poisson(r), [1]),
    "any row": lambda: mk.posterior(N, lambda w: 0.5 * mk.Dirac(w) + 0.5 * N, [0.1, 0.7, 1.2]),
    "jeffreys": lambda: mk.jeffreys(lambda m, s: mk.Normal(m, s)),
    "symbolic posterior": lambda: mk.posterior(mk.Exponential(rate=a), lambda r: mk.Gamma(2, rate=r), [y1]),
    "symbolic shares": lambda: mk.posterior(mk.Dirichlet([a, 1, 1]), lambda p: mk.Categorical(p), [0, 1]),
    "symbolic predictive": lambda: mk.predictive(mk.Beta(a, 1), lambda p: mk.Binomial(2, p)),
    "symbolic censoring": lambda: mk.Exponential(rate=a).censor(upper=y1),
    "symbolic given": lambda: mk.Joint(p=mk.Beta(a, 1), k=lambda p: mk.Bernoulli(p)).given(k=1),
    "symbolic vector": lambda: mk.Normal(0, a).iid(2).scale(2),
}


def mathml(derivation):
    """The text that a reader sees. A command that the converter does not know would show in it."""
    return "".join(ElementTree.fromstring(convert(derivation.latex())).itertext())


@pytest.mark.parametrize("kind", MEASURES)
def test_it_renders(kind):
    derivation = mk.derive(MEASURES[kind]())
    assert str(derivation).startswith("1. ")
    assert not re.search(r"\b(nan|None|True|Dummy)\b|object at", str(derivation))
    assert "\\" not in mathml(derivation)
    assert len(ElementTree.fromstring(derivation._repr_html_())) == len(derivation.steps)


@pytest.mark.parametrize(
    "build",
    [
        lambda: mk.Discrete({LABEL: 0.5, "b": 0.5}),
        lambda: mk.posterior(mk.Discrete({LABEL: 0.5, "b": 0.5}), lambda k: mk.Poisson(len(k)), [3]),
        lambda: mk.Joint(**{LABEL: N})[LABEL],
        lambda: mk.Normal(0, sp.Symbol(LABEL, positive=True)).map(np.exp),
    ],
)
def test_names_and_labels_stay_text(build):
    derivation = mk.derive(build())
    latex = derivation.latex().replace("\\\\", "").replace("\\backslash", "")
    assert r"\input" not in latex
    assert not re.search(r"(?<!\\)[%&#$~]", latex)
    assert len(re.findall(r"(?<!\\)\{", latex)) == len(re.findall(r"(?<!\\)\}", latex))
    assert "<b>" not in derivation._repr_html_()
    assert "50%" in mathml(derivation)


def test_a_table_tells_close_atoms_apart():
    assert "<th><code>10000000000.25<" in mk.Discrete([1e10 + 0.25, 1e10 + 0.5], [0.5, 0.5])._repr_html_()


def test_a_table_shows_no_atom_of_mass_zero():
    assert "<td>exp(-1000)</td>" in mk.Exponential(rate=1).censor(upper=1000)._repr_html_()
