"""Bunching at a tax kink whose place is unknown, on simulated incomes.

python examples/bunching.py

Above the kink the tax rate is higher, so people there cut their income by a share. Those whom that would
take below the kink stop on it, which makes an atom whose place and mass both depend on the parameters.
"""

import numpy as np

import measurekit as mk


def incomes(kink, cut):
    """In thousands."""
    return mk.LogNormal(3.5, 0.5).map(lambda z: np.where(z < kink, z, np.maximum((1 - cut) * z, kink)))


prior = mk.Joint(kink=mk.Uniform(20, 60), cut=mk.Beta(2, 10))
print(mk.domination(incomes, prior), "\n")
rows = incomes(kink=40, cut=0.1).sample(400, rng=0)

print(f"400 SIMULATED incomes with kink = 40 and cut = 0.1, of which {np.sum(rows == 40)} are on the kink:")
print(mk.posterior(prior, incomes, rows).summary(), "\n")

few = rows[np.sort(np.unique(rows, return_index=True)[1])][:6]
post = mk.posterior(prior, incomes, few)["kink"]
print("With six incomes and no tie, the kink may be any of them, or none:")
for place, mass in zip(post.atoms.points, post.atoms.masses, strict=True):
    print(f"  P(kink = {place:.2f}) = {mass:.3f}")
print(f"  P(elsewhere)    = {post.continuous.mass():.3f}")
