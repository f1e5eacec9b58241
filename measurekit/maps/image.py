"""The law of a function of one number: each piece goes through the function's steps in turn."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from measurekit.analysis.branches import Monotone
from measurekit.analysis.solve import depends
from measurekit.errors import InvalidParameterError, UndefinedError, UnsupportedError
from measurekit.expr import Value, Variable, is_traced, show
from measurekit.expr import primitives as p
from measurekit.maps.atoms import atom_at, moved_atoms
from measurekit.maps.bends import NeedsNumbersError, bend_of, cells_of
from measurekit.maps.binning import binned, count_behind
from measurekit.maps.naming import as_image, by_levels, by_rule, named, rebased
from measurekit.maps.placing import bent, inside, moved, unbent
from measurekit.maps.saturation import desaturated, from_end, in_logs
from measurekit.maps.sides import branches_of, first_switch, with_parameters_apart
from measurekit.maps.stairs import rounded
from measurekit.maps.steps import Step, range_of
from measurekit.maps.wrapping import period_of, wrapped
from measurekit.pieces.atoms import Atoms
from measurekit.pieces.levels import Quantile
from measurekit.pieces.piece import Piece, Pieces
from measurekit.pieces.quantiles import LEAST_SHARE, bulk_of_run, quantile
from measurekit.pieces.requirements import require
from measurekit.pieces.run import Run
from measurekit.pieces.stretch import Stretch
from measurekit.pieces.user_function import MOST_BY_VALUE
from measurekit.sets import Window

MOST_BRANCHES = 2000
_FEW_PERIODS = 4
_LONGEST_PLAIN_LIST = 100_000


def image(pieces: Pieces, value: Value, x: Variable) -> list[Piece]:
    """The law of `value`, a function of the number `x`, which has the law `pieces`.

    Arrays and other variables in `value` make a batched or traced result.
    """
    whole = Step.of(1.0 * value, x)
    steps = whole.between(-np.inf, np.inf).chain()
    is_affine = all(step.line() for step in steps)
    found: list[Piece] = []
    for piece in pieces:
        if (
            isinstance(piece, Atoms)
            or _is_short(piece, _LONGEST_PLAIN_LIST)
            and piece.is_plain
            and not is_affine
        ):
            # The function as it was written, so that the atoms are the floats that its author would get.
            found += [part for atoms in piece.listed() for part in _through(atoms, [whole])]
        else:
            found += named(_through(piece, steps))
    return found


def _is_short(piece: Piece, most: int) -> bool:
    return isinstance(piece, Run) and piece.count <= most


def _through(piece: Piece, steps: list[Step]) -> list[Piece]:
    if isinstance(piece, Atoms):
        return moved_atoms(piece, steps)
    assert isinstance(piece, Stretch | Run)
    if not steps:
        return [piece]
    step, rest = steps[0], steps[1:]
    if not depends(step.value, step.variable):
        return atom_at(step.filled(step.value), piece.total, rest)
    if (line := step.line()) is not None:
        return _moved_through(piece, *line, rest)
    if isinstance(piece, Stretch):
        if (known := by_rule(piece, step) or by_levels(piece, step)) is not None:
            return _each(known, rest)
        if isinstance(op := step.value.op, Quantile) and step.value.args[-1] is step.variable:
            return _each(_counted(piece, op, step), rest)
        piece = as_image(piece) if step.value.op in (p.LOG, p.LOGIT) else piece
    if (straight := unbent(piece, step)) is not None:
        return _through(straight, rest)
    step = step.between(range_of(piece.lo)[0], range_of(piece.hi)[1])
    if step.value.op in (p.FLOOR, p.RINT):
        return _through(rounded(piece, step.value.op), rest)
    if (switch := first_switch(step)) is not None:
        return [
            found
            for window, branch in branches_of(step, switch)
            for part in inside(piece, window)
            for found in _through(part, [*branch.chain(), *rest])
        ]
    if _is_short(piece, _LONGEST_PLAIN_LIST if piece.is_plain else MOST_BY_VALUE):
        return _each(piece.listed(), steps)
    if (apart := with_parameters_apart(step)) is not None:
        return _through(piece, [*apart.chain(), *rest])
    if (folded := _folded(piece, step)) is not None:
        return _through(folded, steps)
    if isinstance(piece, Stretch):
        piece = rebased(piece)
        if (parts := _from_both_ends(piece, step, rest)) is not None:
            return parts
        if (logs := in_logs(piece, step)) is not None:
            return _if_named(piece, step, rest) or _through(logs[0], [*logs[1], *rest])
    return _by_cell(piece, step, rest)


def _each(pieces: Pieces, steps: list[Step]) -> list[Piece]:
    return [part for piece in pieces for part in _through(piece, steps)]


def _folded(piece: Stretch | Run, step: Step) -> Stretch | Run | None:
    t = step.variable
    period = None if step.slots else period_of(step.value, t)
    is_long = period and (piece.discrete or t.hi - t.lo > _FEW_PERIODS * period)
    if not (period and is_long):
        return None
    if isinstance(piece, Stretch) and not piece.is_traced and np.all(piece.total.log < np.inf):
        # The periods next to a narrow law outweigh all others, at every point.
        lo, hi = _bulk_ends(piece)
        if hi - lo < (_FEW_PERIODS - 2.5) * period:
            return piece.within(lo - period, hi + period)
    return wrapped(piece, period)


def _bulk_ends(piece: Stretch) -> tuple[float, float]:
    return np.min(quantile([piece], LEAST_SHARE)), np.max(quantile([piece], LEAST_SHARE, upper=True))


def _moved_through(piece: Stretch | Run, shift: Value, scale: Value, rest: list[Step]) -> list[Piece]:
    found: list[Piece] = []
    for part in moved(piece, shift, scale):
        source, again = isinstance(part, Stretch | Run) and desaturated(part) or (part, [])
        found += _through(source, [*again, *rest])
    return found


def _counted(piece: Stretch, op: Quantile, step: Step) -> list[Piece]:
    """The image under the quantiles of a count, with each half of the levels taken in logs from its end."""
    if (run := count_behind(op, piece)) is None:
        raise UnsupportedError(
            "The quantiles of a batch, a mixture with atoms or gaps, or a law with unknown parameters "
            "can map only a uniform law on (0, 1), and no quantiles can map mass outside that. Write the map "
            "with np.where or np.digitize, or by its formula."
        )
    t = step.variable
    found: list[Piece] = []
    for upper, window, level in ((False, Window(0.0, 0.5), t), (True, Window(0.5, 1.0), 1 - t)):
        for logs in _each(inside(piece, window), step.spelt(np.log(level)).chain()):
            assert isinstance(logs, Stretch)
            found.append(binned(logs, run, upper != op.upper))
    return found


def _if_named(piece: Stretch, step: Step, rest: list[Step]) -> list[Piece] | None:
    whole = named(_by_cell(piece, step, rest))
    return whole if all(isinstance(part, Stretch) and not part.is_bent for part in whole) else None


def _from_both_ends(piece: Stretch, step: Step, rest: list[Step]) -> list[Piece] | None:
    """A law that ends at 1 or -1, whose half next to that goes through the step as the distance from it."""
    t = step.variable
    if (found := from_end(step)) is None:
        return None
    end, spelling = found
    own = piece.hi if end > 0 else piece.lo
    if is_traced(own) or not np.all(own == end):
        return None
    near, far = (
        (Window(0.5, 1.0), Window(-np.inf, 0.5)) if end > 0 else (Window(-1.0, -0.5), Window(-0.5, np.inf))
    )
    turned = [part for half in inside(piece, near) for part in moved(half, 1.0, -end)]
    if not all(
        isinstance(each, Stretch) and (desaturated(each) or rebased(each) is not each) for each in turned
    ):
        return None
    if whole := _if_named(piece, step, rest):
        return whole
    steps = [*step.spelt(spelling(t)).chain(), *rest]
    return _each(inside(piece, far), [step, *rest]) + [
        part for half in inside(piece, near) for part in _moved_through(half, 1.0, -end, steps)
    ]


def _by_cell(piece: Stretch | Run, step: Step, rest: list[Step]) -> list[Piece]:
    t = step.variable
    if not t.lo < t.hi:
        raise UnsupportedError("Part of this map squeezes the measure into a single float. Simplify the map.")
    try:
        cells = cells_of(step)
        if len(cells) > MOST_BRANCHES:
            raise UnsupportedError(f"The map has more than {MOST_BRANCHES:,} branches. Restrict the measure.")
        if piece.discrete and any(cell.direction is None for cell in cells):
            raise UndefinedError(f"{step.value} is undefined on some of the atoms. Restrict the measure.")
    except NeedsNumbersError:
        raise
    except (UnsupportedError, UndefinedError):
        if (bulk := _bulk(piece)) is None:
            raise
        return _each(bulk, [step, *rest])
    found: list[Piece] = []
    for window, cell in _windows(piece, cells):
        for part in inside(piece, window):
            found += _on_cell(part, step, cell, rest)
    if isinstance(piece, Run):
        for edge in {end for cell in cells for end in (cell.lo, cell.hi) if np.isfinite(end)}:
            found += atom_at(edge, piece.mass_at(edge), [step, *rest])
    return found


def _windows(piece: Stretch | Run, cells: list[Monotone]) -> list[tuple[Window, Monotone]]:
    """A cell that lies within the rounding of a density's end is no cell."""
    if isinstance(piece, Run):
        return [(Window(cell.lo, cell.hi, False, False), cell) for cell in cells]
    below, above = (0.0 if is_traced(each) else np.max(each) for each in piece.end_errors)
    kept = [
        cell for cell in cells if cell.hi > cells[0].lo + below and cell.lo < cells[-1].hi - above
    ] or cells
    edges = pairwise([-np.inf, *[cell.lo for cell in kept[1:]], np.inf])
    return [(Window(*ends), cell) for ends, cell in zip(edges, kept, strict=True)]


def _on_cell(part: Stretch | Run, step: Step, cell: Monotone, rest: list[Step]) -> list[Piece]:
    if cell.direction is None:
        message = (
            f"The map is undefined where {show(step.value)} has {step.variable.name} between {cell.lo:g} and "
            f"{cell.hi:g}, and there is mass there. Cut the measure with given or restrict first."
        )
        if is_traced(part.lo, part.hi):
            require(part.lo >= part.hi, 0.0, message, InvalidParameterError)
        elif not part.total.is_zero:
            raise UndefinedError(message)
        return []
    if not cell.direction:
        return atom_at(cell.value, part.total, rest)
    branch = step.spelt(cell.value)
    if cell.value is not step.value and (len(chain := branch.chain()) != 1 or branch.line()):
        return _through(part, [*chain, *rest])
    return _through(bent(part, bend_of(step, cell)), rest)


def _bulk(piece: Stretch | Run) -> Pieces | None:
    """The piece without tails of a mass that no float holds, or None if it has none such."""
    if piece.is_traced or not np.all(piece.total.log < np.inf):
        return None
    if isinstance(piece, Run):
        return bulk_of_run(piece)
    lo, hi = _bulk_ends(piece)
    if not np.isfinite(hi - lo) or np.all(np.isfinite(piece.hi - piece.lo)):
        return None
    return [replace(part, has_gaps=True) for part in inside(piece, Window(lo, hi))]
