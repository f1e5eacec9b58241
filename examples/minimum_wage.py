"""A minimum wage at an unknown place: no likelihood exists, and the posterior does.

python examples/minimum_wage.py
"""

import numpy as np

import measurekit as mk


def wages(w, a):
    """The minimum w with probability 0.3, and otherwise w plus an exponential."""
    return 0.3 * mk.Dirac(w) + 0.7 * mk.Exponential(rate=a).shift(w)


prior = mk.Joint(w=mk.Gamma(2, rate=1), a=mk.Exponential(rate=1))
data = np.array([2.1, 3.4, 2.7, 5.0, 4.2])


def describe(title, law):
    atom = law["w"].prob(mk.Points([2.1]))
    print(
        f"{title:<38} P(w = 2.1) = {atom:.4f}   E[w] = {law['w'].mean():.4f}   E[a] = {law['a'].mean():.4f}"
    )


def mixed_pdf_as_likelihood(rows):
    """The usual mistake: multiply the prior by each row's mass or density, whichever applies."""
    return prior.with_log_density(lambda w, a: np.sum(wages(w, a).logpdf(rows))).normalize()


print(f"Wages: {data.tolist()}")
print(mk.domination(wages), end="\n\n")

posterior = mk.posterior(prior, wages, data)
describe("The posterior", posterior)
describe("The mixed pdf as a likelihood (wrong)", mixed_pdf_as_likelihood(data))

print("\nA second wage of 2.1 settles w. The mistake never notices, since w = 2.1 has prior probability 0.")
describe("The posterior", posterior.update([2.1]))
describe("The mixed pdf as a likelihood (wrong)", mixed_pdf_as_likelihood(np.append(data, 2.1)))


def uniform(theta):
    return mk.Uniform(0, theta)


print("\nA support that moves is no obstacle. For Uniform(0, theta):")
print(mk.domination(uniform))
top = mk.posterior(mk.Exponential(rate=1), uniform, data)
print(f"The posterior of theta is a density on {top.support}, with mean {top.mean():.4f}.")
