"""How deep into their tails the tabulated laws among some pieces must be worked out."""

import contextlib

from measurekit.numerics.convolution.depth import needing
from measurekit.pieces.line import Line
from measurekit.pieces.piece import Pieces


def log_magnification(pieces: Pieces) -> float | None:
    """How much truncation has magnified such laws. None where there are none, or one may be hidden."""
    lines = [each for each in pieces if isinstance(each, Line)]
    deep = [each for each in lines if getattr(each.law, "deepens", False)]
    is_open = all(each in deep or hasattr(each.law, "from_parameters") for each in lines)
    if not (deep and is_open) or any(each.is_traced for each in pieces):
        return None
    logs = [each.weight.log for each in deep]
    return max(0.0, *[float(log if isinstance(log, float) else log.max()) for log in logs])


def needing_of(pieces: Pieces, log: float) -> contextlib.AbstractContextManager[None]:
    """Within it, the pieces' masses below exp(`log`) need be right only on the scale of that number."""
    gain = log_magnification(pieces)
    return contextlib.nullcontext() if gain is None else needing(log - gain)
