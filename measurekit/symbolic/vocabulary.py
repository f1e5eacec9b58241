"""What a primitive's SymPy form is written in: these functions, and all of SymPy's own names."""

from typing import Any

import sympy as sp

from measurekit.symbolic.constants import LargeGamma as LargeGamma


def __getattr__(name: str) -> Any:
    if name not in sp.__all__:
        raise AttributeError(name)
    return getattr(sp, name)


def indicator(condition: Any) -> Any:
    return sp.Piecewise((1, condition), (0, True))


def log_of(x: Any) -> Any:
    """SymPy spends long on the logarithm of a sum or a product, only to leave it as it is."""
    return sp.log(x, evaluate=x.is_number or isinstance(x, sp.exp))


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
