"""Traced expressions as SymPy expressions."""

import functools
import operator
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import sympy as sp

from measurekit.errors import UnsupportedError
from measurekit.expr import Expr, Value, Variable, expand_stable, lift, structure, walk
from measurekit.expr.symbols import Symbol, SymbolsFound, is_sympy
from measurekit.symbolic.constants import LargeGamma, exact

Names = Mapping[Any, Any]
"""The SymPy expression for each scalar variable."""

MOST_ENTRIES = 2000


def _log(x: Any) -> Any:
    """SymPy spends long on the logarithm of a sum or a product, only to leave it as it is."""
    return sp.log(x, evaluate=x.is_number or isinstance(x, sp.exp))


def _ndtr(x: Any) -> Any:
    return (1 + sp.erf(x / sp.sqrt(2))) / 2


def _expit(x: Any) -> Any:
    return 1 / (1 + sp.exp(-x)) if x.could_extract_minus_sign() else sp.exp(x) / (1 + sp.exp(x))


def _gamma_cdf(shape: Any, x: Any) -> Any:
    return sp.lowergamma(shape, x) / sp.gamma(shape)


def _gamma_sf(shape: Any, x: Any) -> Any:
    return sp.uppergamma(shape, x) / sp.gamma(shape)


def _beta_cdf(a: Any, b: Any, x: Any, rest: Any) -> Any:
    if a == b and x == sp.S.Half:
        return sp.S.Half
    if a.is_Integer and b.is_Integer and a + b <= 12:
        return sum(sp.binomial(a + b - 1, j) * x**j * rest ** (a + b - 1 - j) for j in range(a, a + b))
    return x**a if b == 1 else 1 - rest**b if a == 1 else sp.betainc_regularized(a, b, 0, x)


def _odds_cdf(a: Any, b: Any, top: Any, bottom: Any) -> Any:
    return _beta_cdf(a, b, top / (top + bottom), bottom / (top + bottom))


def _student_cdf(z: Any, df: Any) -> Any:
    return (1 + sp.sign(z) * _odds_cdf(sp.S.Half, df / 2, z**2, df)) / 2


def _inverse_gaussian_cdf(x: Any, mean: Any, shape: Any) -> Any:
    root = sp.sqrt(shape / x)
    return _ndtr(root * (x / mean - 1)) + sp.exp(2 * shape / mean) * _ndtr(-root * (x / mean + 1))


def _extreme_mean(shape: Any) -> Any:
    return sp.Piecewise(
        (sp.EulerGamma, sp.Eq(shape, 0)), ((sp.gamma(1 - shape) - 1) / shape, shape < 1), (sp.oo, True)
    )


def _extreme_variance(shape: Any) -> Any:
    value = (sp.gamma(1 - 2 * shape) - sp.gamma(1 - shape) ** 2) / shape**2
    return sp.Piecewise((sp.pi**2 / 6, sp.Eq(shape, 0)), (value, 2 * shape < 1), (sp.oo, True))


def _logged(form: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *args: _log(form(*args))


def indicator(condition: Any) -> Any:
    return sp.Piecewise((1, condition), (0, True))


_FORMS: dict[str, Callable[..., Any]] = {
    **{name: getattr(sp, name) for name in "sin cos tan sinh cosh tanh erf floor".split()},  # noqa: SIM905
    **{f"arc{name}": getattr(sp, f"a{name}") for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    "exp": lambda x: exp_of(x),
    "log": _log,
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "power": operator.pow,
    "negative": operator.neg,
    "abs": sp.Abs,
    "sign": sp.sign,
    "rint": lambda x: sp.floor(x + sp.S.Half) - indicator(sp.Eq(sp.Mod(x, 2), sp.S.Half)),
    "maximum": sp.Max,
    "minimum": sp.Min,
    "where": lambda test, yes, no: sp.Piecewise((yes, test), (no, True)),
    "indicator": indicator,
    "less": sp.Lt,
    "less_equal": sp.Le,
    "equal": sp.Eq,
    "logical_and": sp.And,
    "logical_or": sp.Or,
    "logical_not": sp.Not,
    "expm1": lambda x: sp.exp(x) - 1,
    "log1p": lambda x: _log(1 + x),
    "cbrt": lambda x: sp.sign(x) * sp.Abs(x) ** sp.Rational(1, 3),
    "logaddexp": lambda a, b: sp.log(exp_of(a) + exp_of(b)),
    "expit": _expit,
    "log_expit": _logged(_expit),
    "logit": lambda p: _log(p / (1 - p)),
    "ndtr": _ndtr,
    "log_ndtr": _logged(_ndtr),
    "ndtri": lambda p: sp.sqrt(2) * sp.erfinv(2 * p - 1),
    "ndtri_exp": lambda log: sp.sqrt(2) * sp.erfinv(2 * exp_of(log) - 1),
    "gamma": LargeGamma,
    "gammaln": _logged(LargeGamma),
    "digamma": lambda x: sp.polygamma(0, x),
    "trigamma": lambda x: sp.polygamma(1, x),
    "log_gamma_cdf": _logged(_gamma_cdf),
    "log_gamma_sf": _logged(_gamma_sf),
    "log_beta_cdf": _logged(_beta_cdf),
    "log_odds_cdf": _logged(_odds_cdf),
    "log_student_cdf": _logged(_student_cdf),
    "log_inverse_gaussian_cdf": _logged(_inverse_gaussian_cdf),
    "log_inverse_gaussian_sf": lambda *args: sp.log(1 - _inverse_gaussian_cdf(*args)),
    "log_window_mass": lambda whole, part, midpoint: sp.log(exp_of(whole) - exp_of(part)),
    "_log_at_least": lambda wins, losses, p, q, *logs: sp.log(_beta_cdf(wins, losses + 1, p, q)),
    "extreme_mean": _extreme_mean,
    "extreme_variance": _extreme_variance,
    "scaled_exp1": lambda x: sp.exp(x) * sp.expint(1, x),
}
_MATRIX_FORMS: dict[str, Callable[[Any], Any]] = {
    "inv": lambda matrix: matrix.adjugate() / matrix.det(),
    "det": lambda matrix: matrix.det(),
    "cholesky": lambda matrix: matrix.cholesky(hermitian=False),
    "_log_abs_determinant": lambda matrix: sp.log(sp.Abs(matrix.det())),
}


def exp_of(log: Any) -> Any:
    """exp(log), with each multiple of a logarithm as a power."""
    powers, exponent = exp_parts(log)
    return powers * sp.exp(exponent)


def exp_parts(log: Any) -> tuple[Any, Any]:
    """The product of the powers in exp(log), and the exponent that is left."""
    if isinstance(log, sp.Piecewise):
        return sp.Piecewise(*[(exp_of(value), test) for value, test in log.args]), sp.S.Zero
    powers, rest = [], []
    for term in sp.Add.make_args(log):
        factors = list(sp.Mul.make_args(term))
        inner = [each for each in factors if each.has(sp.log, sp.Piecewise)]
        if len(inner) != 1 or not isinstance(inner[0], sp.log | sp.Add | sp.Piecewise):
            rest.append(term)
            continue
        factors.remove(inner[0])
        times = sp.Mul(*factors)
        if isinstance(inner[0], sp.Add):
            powers += [exp_of(times * each) for each in inner[0].args]
        else:
            powers.append((inner[0].args[0] if isinstance(inner[0], sp.log) else exp_of(inner[0])) ** times)
    return sp.Mul(*powers), sp.Add(*rest)


def to_sympy(value: Value, names: Names | None = None) -> Any:
    """One SymPy expression, or a NumPy array of them."""
    if is_sympy(value) and not value.is_Matrix:
        return value
    root = lift(expand_stable(lift(value)))
    done: dict[Expr, Any] = {}
    for node in walk(root):
        if node.size > MOST_ENTRIES:
            raise UnsupportedError(f"A symbolic answer takes arrays of up to {MOST_ENTRIES:,} numbers.")
        done[node] = _translated(node, [done[arg] for arg in node.args], names or {})
    return done[root]


def each_of(function: Callable[..., Any], *arrays: Any) -> Any:
    if not any(isinstance(each, np.ndarray) for each in arrays):
        return function(*arrays)
    return np.frompyfunc(function, len(arrays), 1)(*[np.asarray(each, object) for each in arrays])


def _constant(value: Any) -> Any:
    return (sp.true if value else sp.false) if isinstance(value, bool | np.bool_) else exact(float(value))


def _no_form(name: str) -> UnsupportedError:
    return UnsupportedError(
        f"This rests on a numerical routine ({name}) that has no SymPy form. Ask with numbers, or build the "
        "measure from SymPy numbers, such as sympy.Integer(1), so that it stays symbolic throughout."
    )


def _translated(node: Expr, args: list[Any], names: Names) -> Any:
    if isinstance(node, Symbol):
        return node.expression
    if isinstance(node, Variable):
        if node not in names:
            raise SymbolsFound  # a numeric trace is running, and must be taken over as a whole
        return names[node]
    if not node.args:
        return each_of(_constant, node.attr[()])
    if not node.op.elementwise:
        return np.asarray(_structural(node, [np.asarray(arg, object) for arg in args]), object)[()]
    if node.op.name not in _FORMS:
        raise _no_form(node.op.name)
    return each_of(_FORMS[node.op.name], *args)


def _structural(node: Expr, args: list[np.ndarray]) -> Any:
    first = args[0]
    if node.op is structure.JOIN:
        return np.concatenate([each.ravel() for each in args])
    if node.op is structure.GATHER:
        return first.ravel()[node.attr]
    if node.op is structure.MATMUL:
        return first @ args[1]
    if node.op is structure.TAKE:
        return each_of(functools.partial(_chosen, list(first)), args[1])
    if node.op is structure.MATRIX and first.ndim == 2 and node.attr.__name__ in _MATRIX_FORMS:
        result = _MATRIX_FORMS[node.attr.__name__](sp.Matrix(first))
        return result.tolist() if node.shape else result
    if node.op in (structure.REDUCE, structure.ACCUMULATE):
        return getattr(np.frompyfunc(_FORMS[node.attr.__name__], 2, 1), node.op.name)(first, axis=-1)
    raise _no_form(getattr(node.attr, "__name__", node.op.name))


def _chosen(table: list[Any], index: Any) -> Any:
    return sp.Piecewise(*[(each, index <= i) for i, each in enumerate(table[:-1])], (table[-1], True))
