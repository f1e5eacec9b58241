"""The laws of counts, and Tweedie, in mpmath."""

import functools
import itertools

import mpmath as mp

import measurekit as mk
from tests.families.accuracy import Reference
from tests.numerics.special_references import _fraction, _log_gamma_tails

_LONGEST_PLAIN_SUM = 400


def _cases(names, *rows):
    return [dict(zip(names.split(), row, strict=True)) for row in rows]


def _log_choose(n, k):
    return mp.loggamma(n + 1) - mp.loggamma(k + 1) - mp.loggamma(n - k + 1)


def _log_beta(a, b):
    return mp.loggamma(a) + mp.loggamma(b) - mp.loggamma(a + b)


def _reference(cases, logpdf, tails):
    """`tails` gives the pair (cdf, sf)."""
    tails = functools.cache(tails)
    return Reference(
        cases, logpdf, lambda x, **case: tails(x, **case)[0], lambda x, **case: tails(x, **case)[1]
    )


def _gamma_tails(a, x):
    return [mp.exp(log) for log in _log_gamma_tails(mp.mpf(a), x)]


def _beta_tails(a, b, x, y):
    if x * (b + 1) > y * (a + 1):
        return _beta_tails(b, a, y, x)[::-1]

    def numerator(index):
        m = index // 2
        return x * (-(a + m) * (a + b + m) if index % 2 else m * (b - m)) / ((a + index - 1) * (a + index))

    tail = mp.exp(a * mp.log(x) + b * mp.log(y) - _log_beta(a, b)) * _fraction(numerator) / a
    return tail, 1 - tail


def _chances(p=None, logit=None):
    return (p, 1 - p) if logit is None else (1 / (1 + mp.exp(-logit)), 1 / (1 + mp.exp(logit)))


def _log_binomial(k, n=1, **chance):
    p, q = _chances(**chance)
    return _log_choose(n, k) + k * mp.log(p) + (n - k) * mp.log(q)


def _binomial_tails(k, n=1, **chance):
    return _beta_tails(k + 1, n - k, *_chances(**chance))[::-1]


def _waiting_chances(r, p=None, mean=None):
    return (p, 1 - p) if mean is None else (r / (r + mean), mean / (r + mean))


def _log_negative_binomial(k, r=1, **chance):
    p, q = _waiting_chances(r, **chance)
    return _log_choose(k + r - 1, k) + r * mp.log(p) + k * mp.log(q)


def _negative_binomial_tails(k, r=1, **chance):
    return _beta_tails(r, k + 1, *_waiting_chances(r, **chance))


def _log_beta_binomial(k, n, a, b):
    return _log_choose(n, k) + _log_beta(k + a, n - k + b) - _log_beta(a, b)


def _log_hypergeometric(k, good, bad, draws):
    return _log_choose(good, k) + _log_choose(bad, draws - k) - _log_choose(good + bad, draws)


def _sum_from(start, end, log_term, ratio):
    """The terms from `start` to `end`, or until they are negligible. `ratio(k)` is term k + 1 over term k."""
    term = total = mp.mpf(1)
    for k in range(start, end) if start < end else range(start - 1, end - 1, -1):
        term = term * ratio(k) if start < end else term / ratio(k)
        total += term
        if term < 1e-22 * total:
            break
    return total * mp.exp(log_term(start))


def _summed_tails(k, lo, hi, from_below, log_term, ratio):
    tail = _sum_from(k, lo, log_term, ratio) if from_below else _sum_from(k + 1, hi, log_term, ratio)
    return (tail, 1 - tail) if from_below else (1 - tail, tail)


def _hypergeometric_tails(k, good, bad, draws):
    return _summed_tails(
        k,
        max(draws - bad, 0),
        min(good, draws),
        (k + 0.5) * (good + bad) < draws * good,
        lambda j: _log_hypergeometric(j, good, bad, draws),
        lambda j: mp.mpf((good - j) * (draws - j)) / ((j + 1) * (bad - draws + j + 1)),
    )


def _beta_binomial_tails(k, n, a, b):
    if n > _LONGEST_PLAIN_SUM and mp.isint(b) and b < _LONGEST_PLAIN_SUM:
        # The shared chance lies below the (k + 1)-th of n uniforms, and a whole b makes its cdf a short sum.
        b = int(b)
        terms = (
            _log_choose(a + j - 1, j) + _log_beta(k + 1 + a, n - k + j) - _log_beta(k + 1, n - k)
            for j in range(b)
        )
        with mp.workdps(mp.mp.dps + 40):
            cdf = mp.fsum(map(mp.exp, terms))
            return cdf, 1 - cdf
    return _summed_tails(
        k,
        0,
        n,
        (k + 0.5) * (a + b) < n * a,
        lambda j: _log_beta_binomial(j, n, a, b),
        lambda j: (n - j) * (j + a) / ((j + 1) * (n - j - 1 + b)),
    )


def _tweedie_series(factor, x, mean, dispersion, power):
    """The sum over j >= 1 of the Poisson mass at j times factor(j * shape, rate)."""
    count, shape = mean ** (2 - power) / (dispersion * (2 - power)), (2 - power) / (power - 1)
    centre = max(int(x ** (2 - power) / (dispersion * (2 - power))), 1)
    total = mp.mpf(0)
    for indices in (itertools.count(centre), range(centre - 1, 0, -1)):
        for j in indices:
            term = mp.exp(_log_poisson(j, count)) * factor(j * shape, count * shape / mean)
            total += term
            if term < 1e-18 * total:
                break
    return total


def _log_poisson(k, rate):
    return k * mp.log(rate) - rate - mp.loggamma(k + 1)


def _log_tweedie(x, mean, dispersion, power):
    if x == 0:
        return -(mean ** (2 - power)) / (dispersion * (2 - power))

    def density(shape, rate):
        return mp.exp(shape * mp.log(x * rate) - x * rate - mp.loggamma(shape)) / x

    return mp.log(_tweedie_series(density, x, mean, dispersion, power))


def _tweedie_tails(x, **case):
    atom, upper = mp.exp(_log_tweedie(0, **case)), x > case["mean"]
    tail = x and _tweedie_series(lambda shape, rate: _gamma_tails(shape, x * rate)[upper], x, **case)
    return (1 - tail, tail) if upper else (atom + tail, 1 - atom - tail)


REFERENCES = {
    mk.Bernoulli: _reference(
        _cases("p", [0.3], [1e-20], [1 - 1e-12]) + _cases("logit", [-1e4], [1e4], [720], [0.1]),
        _log_binomial,
        _binomial_tails,
    ),
    mk.Binomial: _reference(
        _cases("n p", (12, 0.3), (150, 1e-9), (10**9, 3e-9), (10**6, 0.3), (5000, 0.999))
        + _cases("n logit", (7, -1e4), (7, 1e4), (300, 40)),
        _log_binomial,
        _binomial_tails,
    ),
    mk.Poisson: _reference(
        _cases("rate", [1e-3], [3.5], [900], [1e5]),
        _log_poisson,
        lambda k, rate: _gamma_tails(k + 1, rate)[::-1],
    ),
    mk.Geometric: _reference(
        _cases("p", [0.3], [1e-9], [1 - 1e-9]) + _cases("mean", [1e-20], [1e9]),
        _log_negative_binomial,
        _negative_binomial_tails,
    ),
    mk.NegativeBinomial: _reference(
        _cases("r p", (2.5, 0.3), (1e-3, 1e-3), (1e4, 0.6))
        + _cases("r mean", (1e9, 4), (3, 1e9), (0.5, 1e-12)),
        _log_negative_binomial,
        _negative_binomial_tails,
    ),
    mk.BetaBinomial: _reference(
        _cases(
            "n a b",
            (10, 2.5, 0.7),
            (150, 1e-3, 40),
            (390, 1e-3, 1e-3),
            (300, 1e9, 2e9),
            (50, 1e-3, 1e9),
            (10**9, 1e-3, 1),
            (10**9, 1e9, 3),
            (10**9, 5.5, 1e9),
        ),
        _log_beta_binomial,
        _beta_binomial_tails,
    ),
    mk.Hypergeometric: _reference(
        _cases(
            "good bad draws",
            (5, 6, 7),
            (1, 190, 1),
            (3, 10**9, 4),
            (10**9, 10**9, 500),
            (4000, 10**9, 10**8),
            (5000, 7000, 6000),
        ),
        _log_hypergeometric,
        _hypergeometric_tails,
    ),
    mk.DiscreteUniform: _reference(
        _cases("lo hi", (-1, 4), (0, 10**9), (10**9, 10**9 + 2)),
        lambda k, lo, hi: -mp.log(hi - lo + 1),
        lambda k, lo, hi: (mp.mpf(k - lo + 1) / (hi - lo + 1), mp.mpf(hi - k) / (hi - lo + 1)),
    ),
    mk.Categorical: Reference(
        _cases("p", [[0.25, 0.125, 0.625]], [[1e-200, 0.5, 0.5, 1e-30]]),
        lambda k, p: mp.log(p[k]),
        lambda k, p: mp.fsum(p[: k + 1]),
        lambda k, p: mp.fsum(p[k + 1 :]),
    ),
    mk.Tweedie: _reference(
        _cases("mean dispersion power", (2, 1, 1.5), (1e-3, 10, 1.1), (1e9, 300, 1.75)),
        _log_tweedie,
        _tweedie_tails,
    ),
}
