"""Valid calls of the public interface, each with one argument replaced by an odd value.

`python -m tests.safety.fuzz [word]` tries every pair (whose call has that word), and prints the faults.
"""

import datetime
import decimal
import fractions
import linecache
import sys
import traceback
import warnings
from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure

import measurekit as mk

ODD = [
    *("None", "'a'", "b'a'", "True", "1j", "object()", "{}", "{'a': 1}", "{1, 2}", "()", "[]", "[[]]"),
    *("nan", "inf", "-inf", "0", "-1", "2.5", "1e300", "-1e300", "1e-300", "5e-324", "10**30", "10**400"),
    *("[1, nan]", "[1, inf]", "[1, None]", "['a', 'b']", "[1, [2, 3]]", "[0.1, 0.2, 0.7]", "[1e300, 1e-300]"),
    *("np.ones((2, 3))", "np.ones((0, 2))", "np.ones((2, 2, 2))", "np.float32(0.5)", "np.array(0.5)"),
    *("np.ma.array([1, 2], mask=[0, 1])", "iter([1, 2])", "Fraction(1, 2)", "Decimal('0.5')"),
    *("date(2020, 1, 1)", "mk.Normal", "mk.Normal(0, 1)", "mk.Reals", "mk.Points([])", "mk.Simplex(3)"),
    *("0 * mk.Dirac(0)", "mk.Lebesgue()", "mk.Normal([0, 1, 2], 1)", "labels", "vector", "joint"),
    *("lambda: 1", "lambda x: None", "lambda x: 'a'", "lambda x: nan * x", "lambda x: inf", "lambda x, y: x"),
    *("lambda x: [x, x]", "lambda x: x", "lambda x: mk.Normal(x, 1)"),
]

SUBJECTS = {
    "normal": "mk.Normal(0, 1)",
    "count": "mk.Poisson(3)",
    "mixed": "0.3 * mk.Dirac(0) + 0.7 * mk.Gamma(2, rate=1)",
    "batch": "mk.Gamma([1, 2], rate=1)",
    "labels": "mk.Discrete({'a': 0.25, 'b': 0.75})",
    "vector": "mk.MultivariateNormal([0, 0], np.eye(2))",
    "joint": "mk.Joint(x=mk.Normal(0, 1), y=lambda x: mk.Normal(x, 1))",
    "post": "mk.posterior(mk.Gamma(2, rate=1), lambda x: mk.Poisson(x), [1, 2])",
}

# In a call, each argument that is to be replaced stands between « and ».
QUERIES = """
pdf(«1»); logpdf(1, wrt=«m»); local_density(«1»); cdf(«1»); logsf(«1»); quantile(«0.3»); isf(«0.3»)
interval(«0.9»); hdi(«0.9»); tail_mean(«0.9»); moment(«2»); expect(«f»); mcse(«f»); mass(«S»); prob(«S»)
sample(«3», rng=«0»); shift(«1»); scale(«2»); censor(«0», «1»); restrict(«S»); given(«S»); map(«f»); iid(«2»)
with_density(«f»); with_log_density(«f»); decompose(«m»); __getitem__(«0»); __mul__(«2»); __truediv__(«2»)
__add__(«m»); __lshift__(«m»); __eq__(«m»)
"""
OTHERS = """
Normal(«0», «1»); Normal(0, var=«1»); Normal(0, precision=«1»); LogNormal(«0», «1»); StudentT(«3», «0», «1»)
Cauchy(«0», «1»); Laplace(0, «1»); Logistic(0, «1»); Gumbel(0, «1»); HalfNormal(«1»); HalfCauchy(«1»)
LogitNormal(«0», «1»); Exponential(rate=«1»); Gamma(«2», scale=«1»); InverseGamma(«3», scale=«1»)
ChiSquared(«3»); ScaledInverseChiSquared(«3», «1»); F(«3», «5»); Weibull(«2», scale=«1»)
InverseGaussian(«1», «2»); Pareto(«3», scale=«1»); Lomax(«3», scale=«1»); GeneralizedPareto(«0.2», 0, «1»)
GeneralizedExtremeValue(«0.2», 0, «1»); Tweedie(«1», «1», «1.5»); Uniform(«0», «1»); Triangular(«0», «1», «2»)
Beta(«2», «3»); BetaPrime(«2», «3»); Bernoulli(«0.3»); Bernoulli(logit=«0»); Binomial(«5», «0.3»)
BetaBinomial(«5», «2», «3»); Poisson(«3»); Geometric(«0.3»); NegativeBinomial(«2», «0.3»)
NegativeBinomial(2, mean=«3»); Hypergeometric(«5», «4», «3»); DiscreteUniform(«0», «5»)
Categorical(«[0.5, 0.5]»); Dirichlet(«[1, 2]»); Multinomial(«3», «[0.5, 0.5]»)
DirichletMultinomial(«3», «[1, 2]»); MultivariateNormal(«[0, 0]», «np.eye(2)»)
MultivariateT(«4», «[0, 0]», «np.eye(2)»); Wishart(«4», «np.eye(2)»); InverseWishart(«6», «np.eye(2)»)
Interval(«0», «1», «'both'»); Points(«[1]»); Simplex(«3»); PositiveDefinite(«2»); Positive.__or__(«S»)
Positive.__contains__(«1»); Simplex(2).__contains__(«[0, 1]»); Points([1, 2]).__contains__(«1»)
Lebesgue(«S»); Counting(«[1]»); Dirac(«0»); Discrete(«[0, 1]», «[0.5, 0.5]»); Discrete(«{0: 1}»)
Discrete({0: «1»}); Mixture(«[normal, count]», «[0.5, 0.5]»); Mixture([normal, «count»], [0.5, 0.5])
convolve(«normal», normal); convolve(«batch»); convolve(count, «count»); compound(«count», «count»)
order_statistic(«normal», «1», «3»); predictive(«post», «model»); singular(«normal», «count»)
kl(«normal», «normal»); total_variation(«normal», «normal»); wasserstein(«normal», «normal»)
Joint(x=«normal», y=«f»); Joint(«normal»); Joint(x=normal, y=normal).given(x=«1»)
Joint(x=normal, y=normal).logpdf(x=«1», y=0); domination(«model», «post»)
likelihood(«model», «[1, 2]», over=«None», atol=«None»); likelihood(model, [1, 2], over={'x': «mk.Positive»})
likelihood(model, [1, 2]).log(x=«1»); likelihood(model, [1, 2]).mle(x=«1»)
likelihood(model, [1, 2]).proportional_to(«mk.likelihood(model, [2, 1])»)
posterior(«post», «model», «[1, 2]», atol=«None», ess=«4000», rng=«0»)
posterior(normal, lambda x: mk.Normal(x, 1), «[1, 2]»); posterior(post, lambda x: mixed.scale(x), «[0, 2]»)
posterior(normal, line, [1, 2], «{'t': [1, 2]}»); posterior(normal, line, [1, 2], {'t': «[1, 2]»})
posterior(normal, lambda x: mk.Normal(x, 1), mk.Between(«0», «1», «'right'»))
posterior(normal, lambda x: mk.Normal(x, 1), mk.NormalSummary(n=«3», mean=«0», var=«1»))
posterior(post, model, [1]).update(«[1]», «model», «None»); log_bayes_factor(«post», «post»)
posterior(post, model, [1]).predictive(«model», «None»); fisher_information(«model», x=«1»)
jeffreys(«model», «None»); derive(«post»); plot(«normal», kind=«'cdf'», ax=«axes()»)
"""
FOLLOWING = ("mass()", "mean()", "var()", "median()", "cdf(1)", "logpdf(1)", "sample(2, rng=0)")


def listed(text):
    return [call for line in text.strip().splitlines() for call in line.split("; ")]


def _variants(call):
    parts = call.replace("»", "«").split("«")
    for place in range(1, len(parts), 2):
        for odd in ODD:
            yield "".join([*parts[:place], odd, *parts[place + 1 :]])


def _calls():
    queries = [f"(m := {name}).{query}" for name in SUBJECTS for query in listed(QUERIES)]
    return queries + [f"mk.{each}" for each in listed(OTHERS)]


def ordinary_cases():
    return [call.replace("«", "").replace("»", "") for call in _calls()]


def cases():
    return [each for call in _calls() for each in _variants(call)]


def namespace():
    names = {"mk": mk, "np": np, "nan": np.nan, "inf": np.inf, "date": datetime.date}
    names |= {"Fraction": fractions.Fraction, "Decimal": decimal.Decimal, "S": mk.Interval(0, 1)}
    names |= {"f": lambda x: x * x, "model": lambda x: mk.Poisson(x), "axes": lambda: Figure().subplots()}
    names["line"] = lambda x, t: mk.Normal(x * t, 1)
    return names | {name: eval(text, names) for name, text in SUBJECTS.items()}


def _has_nan(value):
    if isinstance(value, Mapping | tuple):
        return any(map(_has_nan, value.values() if isinstance(value, Mapping) else value))
    return (
        isinstance(value, float | np.ndarray) and np.asarray(value).dtype == float and np.isnan(value).any()
    )


def _is_deliberate(error):
    """A refusal of ours, Python's own about a signature, or a failure inside the caller's function."""
    frame = traceback.extract_tb(error.__traceback__)[-1]
    if isinstance(error, mk.MeasureError) or frame.filename in ("<string>", __file__):
        return True
    if isinstance(error, TypeError) and "positional argument" in str(error) and "<lambda>" not in str(error):
        return "__init__" in str(error)
    is_ours = frame.filename.startswith(mk.__path__[0])
    is_raised = linecache.getline(frame.filename, frame.lineno).lstrip().startswith("raise ")
    return isinstance(error, TypeError | IndexError | KeyError) and is_ours and is_raised


def _outcome(text, names, allows_nan):
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            warnings.simplefilter("ignore", mk.MonteCarloWarning)
            value = eval(text, names)
            repr(value)
    except Exception as error:
        if _is_deliberate(error):
            return None, None
        ours = [each for each in traceback.extract_tb(error.__traceback__) if mk.__path__[0] in each.filename]
        place = f"{ours[-1].filename.removeprefix(mk.__path__[0])}:{ours[-1].lineno}" if ours else ""
        return None, f"{place} {type(error).__name__}: {error!s:.70}"
    return value, "NaN" if _has_nan(value) and not allows_nan else None


def fault(case, names):
    """What is wrong with the call, or with a query of the measure that it builds; None if nothing is."""
    value, found = _outcome(case, names, allows_nan="nan" in case or "mask" in case)
    if isinstance(value, mk.Measure):
        for query in FOLLOWING:
            if found := _outcome(f"built.{query}", names | {"built": value}, allows_nan=False)[1]:
                return f"{found}, from .{query}"
    return found


if __name__ == "__main__":
    known = namespace()
    for each in cases():
        if all(word in each for word in sys.argv[1:]) and (problem := fault(each, known)):
            print(each, "->", problem, flush=True)
