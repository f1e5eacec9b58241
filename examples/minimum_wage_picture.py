"""Draws the README's picture: the posterior of a minimum wage at an unknown place.

python examples/minimum_wage_picture.py docs/minimum-wage.png
"""

import sys

import matplotlib.pyplot as plt

import measurekit as mk


def wages(w, a):
    return 0.3 * mk.Dirac(w) + 0.7 * mk.Exponential(rate=a).shift(w)


prior = mk.Joint(w=mk.Gamma(2, rate=1), a=mk.Exponential(rate=1))
posterior = mk.posterior(prior, wages, [2.1, 3.4, 2.7, 5.0, 4.2])

figure, ax = plt.subplots(figsize=(7, 3.2), layout="constrained")
mk.plot(prior["w"], posterior["w"], ax=ax, xlim=(0, 5))
ax.set_xlabel("the minimum wage w")
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "minimum-wage.png", dpi=110)
