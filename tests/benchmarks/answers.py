"""What each library returns on four problems with an atom or no answer: `python -m tests.benchmarks.answers`.

Each model is written as that library's own parts allow. A refusal is reported by its first words.
"""

import logging
import textwrap
import warnings

import jax
import numpy as np
import numpyro
import openturns as ot
import pymc as pm
from jax import numpy as jnp
from numpyro import distributions as d
from numpyro import infer
from scipy import special

import measurekit as mk

WAGES, SUCCESSES = np.array([2.1, 3.4, 2.7, 5.0, 4.2]), np.ones(5)


def numpyro_mixture(share, atom, spread):
    weights = d.Categorical(jnp.array([share, 1 - share]))
    return d.MixtureGeneral(weights, [d.Delta(atom), spread], support=d.constraints.real)


def pymc_mixture(share, atom, spread):
    return [share, 1 - share], [pm.DiracDelta.dist(atom), spread]


def numpyro_draws(model, name, **start):
    kernel = infer.NUTS(model, init_strategy=infer.init_to_value(values=start))
    chain = infer.MCMC(kernel, num_warmup=1000, num_samples=4000, progress_bar=False)
    chain.run(jax.random.key(0))
    return np.asarray(chain.get_samples()[name]), int(chain.get_extra_fields()["diverging"].sum())


def pymc_draws(name, **start):
    trace = pm.sample(4000, chains=1, random_seed=0, progressbar=False, initvals=start)
    return trace.posterior[name].values.ravel(), int(trace.sample_stats.diverging.sum())


def first_of(log_density):
    """The chance of the country whose top grade is 4, by Bayes' rule on a library's densities."""
    return f"{special.softmax([float(log_density(top)) for top in (4.0, 10.0)])[0]:.4f}"


def gpa():
    def grade(top):
        return 0.01 * mk.Dirac(top) + 0.99 * mk.Uniform(0, top)

    yield f"{mk.posterior(mk.Discrete([4, 10], [0.5, 0.5]), grade, [4.0]).pdf(4):g}"
    yield first_of(lambda top: numpyro_mixture(0.01, top, d.Uniform(0.0, top)).log_prob(4.0))
    yield first_of(
        lambda top: pm.logp(pm.Mixture.dist(*pymc_mixture(0.01, top, pm.Uniform.dist(0, top))), 4.0).eval()
    )


def minimum_wage():
    def at_least_wage(draws, divergent):
        return f"{np.mean(draws == WAGES.min()):g}, with {divergent:,} divergent draws"

    prior = mk.Joint(w=mk.Gamma(2, rate=1), a=mk.Exponential(rate=1))
    post = mk.posterior(prior, lambda w, a: 0.3 * mk.Dirac(w) + 0.7 * mk.Exponential(rate=a).shift(w), WAGES)
    yield f"{post['w'].prob(mk.Points([WAGES.min()])):.4f}"

    def model():
        w, a = numpyro.sample("w", d.Gamma(2.0, 1.0)), numpyro.sample("a", d.Exponential(1.0))
        excess = numpyro_mixture(0.3, 0.0, d.Exponential(a)).log_prob(WAGES - w)
        numpyro.factor("wages", jnp.where(w <= WAGES, excess, -jnp.inf).sum())

    yield at_least_wage(*numpyro_draws(model, "w", w=1.0))
    with pm.Model():
        w, a = pm.Gamma("w", 2, 1), pm.Exponential("a", 1)
        excess = pm.Mixture.dist(*pymc_mixture(0.3, 0.0, pm.Exponential.dist(a)))
        pm.Potential("wages", pm.logp(excess, WAGES - w).sum())
        found = pymc_draws("w", w=1.0)
    yield at_least_wage(*found)


def atom_and_normal():
    yield f"{(0.3 * mk.Dirac(0) + 0.7 * mk.Normal(0, 1)).pdf(0):g}"
    yield f"{np.exp(numpyro_mixture(0.3, 0.0, d.Normal()).log_prob(0.0)):.4f}"
    yield f"{np.exp(pm.logp(pm.Mixture.dist(*pymc_mixture(0.3, 0.0, pm.Normal.dist())), 0.0).eval()):.4f}"


def improper():
    def mean(draws, divergent):
        return f"{draws.mean():.2g}, with {divergent:,} divergent draws"

    yield outcome(lambda: mk.posterior(mk.Lebesgue(), lambda b: mk.Bernoulli(logit=b), SUCCESSES).mean())

    def model():
        b = numpyro.sample("b", d.ImproperUniform(d.constraints.real, (), ()))
        numpyro.sample("y", d.Bernoulli(logits=b), obs=SUCCESSES)

    yield mean(*numpyro_draws(model, "b"))
    with pm.Model():
        pm.Bernoulli("y", logit_p=pm.Flat("b"), observed=SUCCESSES)
        found = pymc_draws("b")
    yield mean(*found)


def outcome(call):
    try:
        return str(call())
    except (ValueError, TypeError) as error:
        return f"`{type(error).__name__}`: {textwrap.shorten(str(error), 110, placeholder=' …')}"


# Each gives measurekit's answer, NumPyro's and PyMC's.
PROBLEMS = {
    "Indian GPA: the chance of the country whose top grade is 4, given a 4": gpa,
    "Minimum wage: the chance that it is the least of five wages": minimum_wage,
    "0.3 at 0 plus 0.7 times a normal: the density at 0": atom_and_normal,
    "A flat prior on a logit, and five successes: the mean": improper,
}

if __name__ == "__main__":
    numpyro.enable_x64()
    warnings.simplefilter("ignore")
    logging.disable()
    print(
        f"| Problem | measurekit | NumPyro {numpyro.__version__} | PyMC {pm.__version__} |\n|---|---|---|---|"
    )
    for problem, answers in PROBLEMS.items():
        print(f"| {problem} | {' | '.join(answers())} |", flush=True)
    mixed = ot.Mixture([ot.Dirac(0), ot.Normal()], [0.3, 0.7])
    print(f"\nOpenTURNS {ot.__version__} on the atom and the normal: {outcome(lambda: mixed.computePDF(0))}")
