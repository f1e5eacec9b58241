"""The continuous families by their textbook formulas, in mpmath."""

import functools

import mpmath as mp
from mpmath.calculus.quadrature import GaussLegendre

import measurekit as mk
from tests.families.accuracy import Reference
from tests.numerics.special_references import _fraction, _log_gamma_tails

# Within _CENTRE standard deviations of the centre of a larger shape, continued fractions take too long.
_LARGE, _CENTRE = 500, 8


@functools.cache
def _rule():
    return GaussLegendre(mp.mp).calc_nodes(4, 120)


def _exp(log):
    """Beyond 1e5 an exponential is nothing to a float, and mpmath would spend long on it."""
    return mp.exp(min(max(log, -1e5), 1e5))


def _bell_tails(log_density, x, centre, sd):
    """Both tails of a nearly normal density, by quadrature of the nearer one."""
    step = 5 * sd if x > centre else -5 * sd
    panels = [(x + step * (start + (1 + node) / 2), weight) for start in (0, 1) for node, weight in _rule()]
    tail = abs(step) / 2 * mp.fsum(weight * mp.exp(log_density(at)) for at, weight in panels)
    return (1 - tail, tail) if x > centre else (tail, 1 - tail)


@functools.cache
def _gamma_tails(a, x):
    if x == 0:
        return mp.mpf(0), mp.mpf(1)
    if a > _LARGE and abs(x - a) < _CENTRE * mp.sqrt(a):
        constant = mp.loggamma(a)
        return _bell_tails(lambda t: a * t - mp.exp(t) - constant, mp.log(x), mp.log(a), 1 / mp.sqrt(a))
    return tuple(mp.exp(mp.mpf(log)) for log in _log_gamma_tails(a, x))


@functools.cache
def _log_beta(a, b):
    return mp.loggamma(a) + mp.loggamma(b) - mp.loggamma(a + b)


def _logit_density(t, a, b):
    return -a * mp.log1p(mp.exp(-t)) - b * mp.log1p(mp.exp(t)) - _log_beta(a, b)


@functools.cache
def _beta_tails(a, b, odds):
    """The tails of Beta(a, b) at odds / (1 + odds)."""
    if odds == 0:
        return mp.mpf(0), mp.mpf(1)
    t, centre, sd = mp.log(odds), mp.log(a / b), mp.sqrt(1 / a + 1 / b)
    if min(a, b) > _LARGE and abs(t - centre) < _CENTRE * sd:
        return _bell_tails(lambda t: a * t - (a + b) * mp.log(1 + mp.exp(t)) - _log_beta(a, b), t, centre, sd)

    def lower(a, b, t):
        def numerator(index):
            m = index // 2
            return (
                (-(a + m) * (a + b + m) if index % 2 else m * (b - m)) * x / ((a + index - 1) * (a + index))
            )

        x = 1 / (1 + mp.exp(-t))
        tail = mp.exp(_logit_density(t, a, b)) * mp.mpf(_fraction(numerator)) / a
        return tail, 1 - tail

    return lower(a, b, t) if odds < (a + 1) / (b + 1) else lower(b, a, -t)[::-1]


def _gamma_density(x, shape, rate):
    return shape * mp.log(x * rate) - x * rate - mp.loggamma(shape) - mp.log(x)


def _odds_density(x, a, b, scale=1):
    return _logit_density(mp.log(x / scale), a, b) - mp.log(x)


def _normal_density(z):
    return -(z**2) / 2 - mp.log(2 * mp.pi) / 2


def _normal_cdf(z):
    # mpmath's own fails far out, where two terms of the asymptotic series are exact to 1e-39.
    if abs(z) > 1e10:
        return mp.exp(_normal_density(z)) * (1 - z**-2) / -z if z < 0 else mp.mpf(1)
    return mp.ncdf(z)


def _normal_tails(z):
    return _normal_cdf(z), _normal_cdf(-z)


def _hazard_tails(hazard):
    """From the cumulative hazard."""
    return -mp.expm1(-hazard), mp.exp(-hazard)


def _mirrored(z, tail):
    return (tail, 1 - tail) if z < 0 else (1 - tail, tail)


def _student_density(z, df):
    return -(df + 1) / 2 * mp.log1p(z**2 / df) - mp.log(df) / 2 - _log_beta(df / 2, 0.5)


def _unbent(z, shape):
    return mp.log1p(shape * z) / shape if shape else z


def _inverse_gaussian_tails(x, mean, shape):
    root = mp.sqrt(shape / x)
    with mp.workdps(60 + max(0, int(mp.log10(x / mean)))):  # the upper tail is a close difference
        below, above = _normal_tails(root * (x / mean - 1))
        reflected = mp.exp(2 * shape / mean) * _normal_cdf(-root * (x / mean + 1))
        return below + reflected, above - reflected


def _triangular_density(x, lo, mode, hi):
    return mp.log(2 / (hi - lo) * ((x - lo) / (mode - lo) if x < mode else (hi - x) / (hi - mode)))


def _triangular_tails(x, lo, mode, hi):
    with mp.workdps(400):
        if x < mode:
            return _mirrored(-1, (x - lo) ** 2 / ((hi - lo) * (mode - lo)))
        return _mirrored(1, (hi - x) ** 2 / ((hi - lo) * (hi - mode)))


def _reference(names, rows, logpdf, tails):
    """From rows of parameters, and functions that take them in order; `tails` gives (cdf, sf)."""
    both = functools.cache(tails)
    return Reference(
        [dict(zip(names.split(), row, strict=True)) for row in rows],
        lambda x, **case: logpdf(x, *case.values()),
        lambda x, **case: both(x, *case.values())[0],
        lambda x, **case: both(x, *case.values())[1],
    )


def _placed(names, rows, logpdf, tails):
    """The same from a standard form, for rows that end in a location and a scale."""
    return _reference(
        names,
        rows,
        lambda x, *row: logpdf((x - row[-2]) / row[-1], *row[:-2]) - mp.log(row[-1]),
        lambda x, *row: tails((x - row[-2]) / row[-1], *row[:-2]),
    )


_PLACES = [(0, 1), (-3.7, 1e-3), (40.3, 2.5e6)]
_SCALES = [(1,), (1e-3,), (2.5e6,)]
_SHAPES_AND_SCALES = [(1e-3, 2.5), (0.6, 1e-3), (1, 3), (4.5, 0.7), (310, 40), (2e5, 1), (1e9, 7e3)]
_SHAPE_PAIRS = [(1e-3, 1e-3), (0.5, 3), (7.5, 1), (1e-3, 1e9), (1e9, 2.5), (40, 260), (3e4, 900), (1e9, 1e9)]
_BENDS = [
    (0, 0, 1),
    (1e-12, 0, 1),
    (-1e-3, 2, 0.3),
    (0.4, -3.7, 2.5),
    (-0.7, 1, 3),
    (-1, 0, 2),
    (-6, 0, 1),
    (30, 0, 1e-3),
]

REFERENCES = {
    mk.Normal: _placed("mean sd", _PLACES, _normal_density, _normal_tails),
    mk.LogNormal: _reference(
        "mu sigma",
        [*_PLACES[:2], (5, 30)],
        lambda x, mu, sigma: _normal_density((mp.log(x) - mu) / sigma) - mp.log(sigma * x),
        lambda x, mu, sigma: _normal_tails((mp.log(x) - mu) / sigma),
    ),
    mk.LogitNormal: _reference(
        "mu sigma",
        [*_PLACES[:2], (5, 30)],
        lambda x, mu, sigma: (
            _normal_density((mp.log(x / (1 - x)) - mu) / sigma) - mp.log(sigma * x * (1 - x))
        ),
        lambda x, mu, sigma: _normal_tails((mp.log(x / (1 - x)) - mu) / sigma),
    ),
    mk.StudentT: _placed(
        "df loc scale",
        [(1e-3, 0, 1), (0.7, -3.7, 1e-3), (2, 0, 1), (5.5, 40.3, 2.5e6), (450, 0, 1), (1e9, 0, 1)],
        _student_density,
        lambda z, df: _mirrored(z, _beta_tails(mp.mpf(0.5), df / 2, z**2 / df)[1] / 2),
    ),
    mk.Cauchy: _placed(
        "loc scale",
        _PLACES,
        lambda z: -mp.log(mp.pi * (1 + z**2)),
        lambda z: _mirrored(z, mp.acot(abs(z)) / mp.pi),
    ),
    mk.Laplace: _placed(
        "loc scale", _PLACES, lambda z: -abs(z) - mp.log(2), lambda z: _mirrored(z, mp.exp(-abs(z)) / 2)
    ),
    mk.Logistic: _placed(
        "loc scale",
        _PLACES,
        lambda z: -2 * mp.log(2 * mp.cosh(z / 2)),
        lambda z: _mirrored(z, 1 / (1 + mp.exp(abs(z)))),
    ),
    mk.Gumbel: _placed(
        "loc scale", _PLACES, lambda z: -z - _exp(-z), lambda z: _hazard_tails(_exp(-z))[::-1]
    ),
    mk.HalfNormal: _reference(
        "scale",
        _SCALES,
        lambda x, scale: _normal_density(x / scale) + mp.log(2 / scale),
        lambda x, scale: (mp.erf(x / scale / mp.sqrt(2)), 2 * _normal_cdf(-x / scale)),
    ),
    mk.HalfCauchy: _reference(
        "scale",
        _SCALES,
        lambda x, scale: mp.log(2 * scale / mp.pi / (scale**2 + x**2)),
        lambda x, scale: (2 / mp.pi * mp.atan(x / scale), 2 / mp.pi * mp.acot(x / scale)),
    ),
    mk.Exponential: _reference(
        "rate", _SCALES, lambda x, rate: mp.log(rate) - rate * x, lambda x, rate: _hazard_tails(rate * x)
    ),
    mk.Gamma: _reference(
        "shape rate", _SHAPES_AND_SCALES, _gamma_density, lambda x, shape, rate: _gamma_tails(shape, rate * x)
    ),
    mk.InverseGamma: _reference(
        "shape scale",
        _SHAPES_AND_SCALES,
        lambda x, shape, scale: _gamma_density(1 / x, shape, scale) - 2 * mp.log(x),
        lambda x, shape, scale: _gamma_tails(shape, scale / x)[::-1],
    ),
    mk.ChiSquared: _reference(
        "df",
        [(1e-3,), (1,), (7,), (1e9,)],
        lambda x, df: _gamma_density(x, df / 2, 0.5),
        lambda x, df: _gamma_tails(df / 2, x / 2),
    ),
    mk.ScaledInverseChiSquared: _reference(
        "df variance",
        _SHAPES_AND_SCALES[::3],
        lambda x, df, variance: _gamma_density(1 / x, df / 2, df * variance / 2) - 2 * mp.log(x),
        lambda x, df, variance: _gamma_tails(df / 2, df * variance / 2 / x)[::-1],
    ),
    mk.F: _reference(
        "df1 df2",
        _SHAPE_PAIRS[1::2] + [(1e9, 1e-3)],
        lambda x, df1, df2: _odds_density(x, df1 / 2, df2 / 2, df2 / df1),
        lambda x, df1, df2: _beta_tails(df1 / 2, df2 / 2, x * df1 / df2),
    ),
    mk.Weibull: _reference(
        "shape scale",
        _SHAPES_AND_SCALES,
        lambda x, shape, scale: mp.log(shape / x) + shape * mp.log(x / scale) - (x / scale) ** shape,
        lambda x, shape, scale: _hazard_tails((x / scale) ** shape),
    ),
    mk.InverseGaussian: _reference(
        "mean shape",
        [(1, 1e-3), (1e6, 1e-3), (0.3, 2), (40, 3e3), (1, 1e9)],
        lambda x, mean, shape: (
            _normal_density(mp.sqrt(shape / x) * (x / mean - 1)) + mp.log(shape / x**3) / 2
        ),
        _inverse_gaussian_tails,
    ),
    mk.Pareto: _reference(
        "shape scale",
        _SHAPES_AND_SCALES,
        lambda x, shape, scale: mp.log(shape / x) - shape * mp.log(x / scale),
        lambda x, shape, scale: _hazard_tails(shape * mp.log(x / scale)),
    ),
    mk.Lomax: _reference(
        "shape scale",
        _SHAPES_AND_SCALES,
        lambda x, shape, scale: mp.log(shape / (scale + x)) - shape * mp.log1p(x / scale),
        lambda x, shape, scale: _hazard_tails(shape * mp.log1p(x / scale)),
    ),
    mk.GeneralizedPareto: _placed(
        "shape loc scale",
        _BENDS,
        lambda z, shape: -(1 + shape) * _unbent(z, shape),
        lambda z, shape: _hazard_tails(_unbent(z, shape)),
    ),
    mk.GeneralizedExtremeValue: _placed(
        "shape loc scale",
        _BENDS,
        lambda z, shape: -(1 + shape) * _unbent(z, shape) - _exp(-_unbent(z, shape)),
        lambda z, shape: _hazard_tails(_exp(-_unbent(z, shape)))[::-1],
    ),
    mk.Uniform: _reference(
        "lo hi",
        [(0, 1), (-3.7, 0), (-2, 5.1), (1e6, 1e6 + 0.3)],
        lambda x, lo, hi: -mp.log(hi - lo),
        lambda x, lo, hi: ((x - lo) / (hi - lo), (hi - x) / (hi - lo)),
    ),
    mk.Triangular: _reference(
        "lo mode hi",
        [(0, 0.3, 1), (0, 0, 2), (-3.7, 0, 0), (0, 1e-9, 1), (-2, 4, 5.1)],
        _triangular_density,
        _triangular_tails,
    ),
    mk.Beta: _reference(
        "a b",
        _SHAPE_PAIRS,
        lambda x, a, b: (a - 1) * mp.log(x) + (b - 1) * mp.log1p(-x) - _log_beta(a, b),
        lambda x, a, b: _beta_tails(a, b, x / (1 - x)),
    ),
    mk.BetaPrime: _reference("a b", _SHAPE_PAIRS, _odds_density, lambda x, a, b: _beta_tails(a, b, x)),
}
