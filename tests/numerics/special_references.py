"""The special functions by their textbook formulas, with enough digits that nothing cancels."""

import mpmath

mp = mpmath.mp.clone()
mp.dps = 60
lgamma = mp.loggamma


def exact(function):
    """Pass the arguments as exact multiprecision numbers."""
    return lambda *arguments: function(*(mp.mpf(float(value)) for value in arguments))


def log_error(actual, expected):
    """The error of a logarithm: relative, or below 1 absolute, which is relative in the value."""
    return float(abs(float(actual) - expected) / max(1, abs(expected)))


def relative_error(actual, expected):
    return float(abs(float(actual) - expected) / max(abs(expected), 1e-295))


def _logs(p, q):
    return (mp.log(p), mp.log1p(-p)) if p < q else (mp.log1p(-q), mp.log(q))


def _log_beta(a, b):
    return lgamma(a) + lgamma(b) - lgamma(a + b)


def _log_choose(n, k):
    return lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1)


def _powers(a, b, p, q):
    return mp.fdot((a, b), _logs(p, q))


def _log_poisson(k, rate):
    return k * mp.log(rate) - rate - lgamma(k + 1)


def _log_gamma_density(x, shape, rate):
    return shape * mp.log(x * rate) - x * rate - lgamma(shape) - mp.log(x)


log_beta = exact(_log_beta)
log_choose = exact(_log_choose)
log_rising = exact(lambda a, n: lgamma(a + n) - lgamma(a))
log_poisson = exact(_log_poisson)
log_gamma_density = exact(_log_gamma_density)
log_beta_density = exact(lambda x, y, a, b: _powers(a - 1, b - 1, x, y) - _log_beta(a, b))
log_binomial = exact(lambda k, n, p, q: _log_choose(n, k) + _powers(k, n - k, p, q))
log_negative_binomial = exact(lambda k, r, p, q: _log_choose(k + r - 1, k) + _powers(r, k, p, q))
log_beta_binomial = exact(
    lambda k, n, a, b: _log_choose(n, k) + _log_beta(k + a, n - k + b) - _log_beta(a, b)
)
log_hypergeometric = exact(
    lambda k, good, bad, draws: (
        _log_choose(good, k) + _log_choose(bad, draws - k) - _log_choose(good + bad, draws)
    )
)


def _fraction(numerator):
    """1 / (1 + d(1) / (1 + d(2) / ...)), from the back, at doubling depths until two agree."""
    depth, previous = 16, mp.inf
    while True:
        value = mp.one
        for index in range(depth, 0, -1):
            value = 1 + numerator(index) / value
        if abs(value / previous - 1) < 1e-25:
            return 1 / value
        depth, previous = 2 * depth, value


def _with_complement(log_tail):
    return log_tail, mp.log1p(-mp.exp(log_tail)) if log_tail > -1e5 else mp.zero


def _log_gamma_tails(a, x):
    def lower(index):
        return (index // 2 * x if index % 2 == 0 else -(a + index // 2) * x) / ((a + index - 1) * (a + index))

    kernel = a * mp.log(x) - x - lgamma(a)
    if x < max(a + 1, 10):
        return _with_complement(kernel + mp.log(_fraction(lower) / a))
    upper = _fraction(lambda index: ((index + 1) // 2 - a * (index % 2)) / x)
    return _with_complement(kernel + mp.log(upper / x))[::-1]


@exact
def log_gamma_tails(a, x):
    """(log cdf, log sf)."""
    return _log_gamma_tails(a, x)


@exact
def log_beta_tails(a, b, x, y):
    """(log cdf, log sf), from the smaller of x and y."""

    def tail(a, b, x, y):
        def numerator(index):
            m = index // 2
            top = -(a + m) * (a + b + m) if index % 2 else m * (b - m)
            return top * x / ((a + index - 1) * (a + index))

        return _with_complement(_powers(a, b, x, y) - _log_beta(a, b) + mp.log(_fraction(numerator) / a))

    x, y = (x, 1 - x) if x < y else (1 - y, y)
    return tail(a, b, x, y) if x < (a + 1) / (a + b + 2) else tail(b, a, y, x)[::-1]


def log_tweedie(kind, x, mean, dispersion, power, indices):
    """The compound Poisson series over `indices`, term by term; `kind` is "density", "cdf" or "sf"."""
    x, mean, dispersion, power = map(mp.mpf, (x, mean, dispersion, power))
    count, shape = mean ** (2 - power) / (dispersion * (2 - power)), (2 - power) / (power - 1)
    rate = 1 / (dispersion * (power - 1) * mean ** (power - 1))

    def factor(j):
        if kind == "density":
            return _log_gamma_density(x, j * shape, rate)
        return _log_gamma_tails(j * shape, x * rate)[kind == "sf"]

    return mp.log(mp.fsum(mp.exp(_log_poisson(j, count) + factor(j)) for j in indices))
