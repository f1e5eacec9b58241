"""Spike-and-slab regression by brute force: a normal or t density of all the rows, for each subset."""

import itertools

import numpy as np
from scipy import special, stats


def design(k, n=30, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, k)) + 0.7 * rng.normal(size=(n, 1))
    return X, X[:, :3] @ [1.0, -0.5, 0.3] + 0.7 * rng.normal(size=n)


class Subsets:
    """The coefficients have variance `slab * v` and the noise `v`. `noise` lists values of v with log
    weights, or else `inverse_gamma` is its prior. `slab` may be a function of v.
    """

    def __init__(self, X, y, slab, log_prior, noise=((1.0, 0.0),), inverse_gamma=None, always=0):
        (n, k), rows = X.shape, []
        self.df = 2 * inverse_gamma[0] + n if inverse_gamma else np.inf
        for (v, log), on in itertools.product(noise, itertools.product([0, 1], repeat=k - always)):
            prior = np.diag(np.r_[np.ones(always), on] * (slab(v) if callable(slab) else slab))
            spread = np.eye(n) + X @ prior @ X.T
            gain = np.linalg.solve(spread, X @ prior).T
            size, form = np.linalg.slogdet(spread)[1], y @ np.linalg.solve(spread, y)
            if inverse_gamma:
                a, b = inverse_gamma
                log = log + stats.multivariate_t(shape=spread * b / a, df=2 * a).logpdf(y)
                v = (2 * b + form) / self.df
            else:
                log = log - (n * np.log(2 * np.pi * v) + size + form / v) / 2
            rows.append((log + log_prior(sum(on)), on, gain @ y, v * (prior - gain @ X @ prior), v))
        logs, self.on, self.centres, self.shapes, self.v = map(np.array, zip(*rows, strict=True))
        self.log_evidence, self.shares = special.logsumexp(logs), special.softmax(logs)
        self.mean = self.shares @ self.centres
        offsets = self.centres - self.mean
        within = np.tensordot(self.shares, self.shapes, 1) / (1 - 2 / self.df)
        self.cov = within + (self.shares * offsets.T) @ offsets

    def cdf(self, row, x, with_noise=False):
        centres, spreads = self.centres @ row, np.sqrt(row @ self.shapes @ row + with_noise * self.v)
        smooth = special.stdtr(self.df, (x - centres) / np.where(spreads > 0, spreads, 1.0))
        return self.shares @ np.where(spreads > 0, smooth, centres <= x)
