"""A plain stretch as the numerical density that a convolution reads."""

from __future__ import annotations

import functools
from dataclasses import replace
from typing import Any, cast

import numpy as np

from measurekit.analysis.landmarks import landmarks
from measurekit.errors import UnsupportedError
from measurekit.maps.placing import without_last_bend
from measurekit.numerics.convolution.convolved import too_narrow
from measurekit.numerics.convolution.densities import Cut, Density, Given, Mixed, Moved
from measurekit.numerics.convolution.depth import BULK, Depth, needing
from measurekit.numerics.convolution.knots import Knots
from measurekit.pieces.cumulative import total
from measurekit.pieces.curve import Curve
from measurekit.pieces.law import Flat
from measurekit.pieces.piece import Pieces
from measurekit.pieces.quantiles import quantile
from measurekit.pieces.stretch import Stretch
from measurekit.pieces.weight import ONE
from measurekit.sets import WHOLE_NUMBERS, Lattice

_MOST_BREAKS = 500
_QUARTILES = np.array([0.16, 0.5, 0.84])
_LEVELS = np.linspace(0.02, 0.98, 25)


def density_of(pieces: Pieces, depth: Depth) -> Density:
    """Of plain stretches, scaled to mass 1."""
    parts = [_of_stretch(piece, depth) for piece in pieces if isinstance(piece, Stretch)]
    if len(parts) == 1:
        return parts[0]
    return Mixed(parts, [float((piece.total / total(pieces)).log) for piece in pieces])


def _of_stretch(piece: Stretch, depth: Depth) -> Density:
    frame, start, stop = piece.frame, float(piece.start), float(piece.stop)
    log_mass = float((piece.total / piece.weight).log) if any(piece.cut) or not piece.has_tails else 0.0
    if not isinstance(frame, Lattice):
        return _of_bent(piece, depth)
    if hasattr(piece.law, "table"):
        density = piece.law.table(depth)
        if log_mass < BULK.trusted / 4 and depth is BULK:
            density = piece.law.table(piece.law.depth_for(log_mass))
        density = Cut(density, start, stop) if any(piece.cut) else density
    else:
        own = replace(piece, weight=ONE, frame=WHOLE_NUMBERS, lo=start, hi=stop, end_errors=(0.0, 0.0))
        density = _of_law(own, Depth(depth.dropped + log_mass, depth.trusted))
    density = Mixed([density], [-log_mass]) if log_mass else density
    return density if frame is WHOLE_NUMBERS else Moved(density, float(frame.origin), float(frame.step))


def is_named(piece: Stretch) -> bool:
    """Whether the law is one of the library's families, which have one peak and no kink elsewhere."""
    return piece.law is Flat or piece.law.__module__.startswith("measurekit.families")


def _of_law(piece: Stretch, depth: Depth) -> Density:
    law, parameters = piece.law, piece.parameters
    centres = _centres(piece)
    middle = float(centres.place[0])
    # A narrow law far from 0 is read about its own middle, where floats have more digits.
    is_far = abs(middle) > 100 * centres.scale[0] and not any(piece.cut) and hasattr(law, "exact_affine")
    if is_far and (centred := law.exact_affine(-middle, 1.0, *parameters)) is not None:
        if not isinstance(own := centred.pieces[0], Stretch):
            raise too_narrow()
        return Moved(_of_stretch(own, depth), middle, 1.0)
    function = functools.partial(_log_density, law, parameters) if is_named(piece) else piece.law_density
    return Given(function, (piece.start, piece.stop), _breaks(piece), centres, depth, not is_named(piece))


def _log_density(law: Any, parameters: tuple[Any, ...], x: np.ndarray) -> np.ndarray:
    logs = law.log_density(x, *parameters)
    return logs if np.shape(logs) == x.shape else np.full(x.shape, logs)


def _of_bent(piece: Stretch, depth: Depth) -> Density:
    *before, last = cast(Curve, piece.frame).stages
    if isinstance(last, Lattice):
        # Undoing it in floats would blur the distance from a pole.
        inner = cast(Stretch, without_last_bend(piece, Curve.of(*before)))
        return Moved(_of_bent(inner, depth), float(last.origin), float(last.step))
    piece = replace(piece, weight=piece.weight / piece.total)

    def function(x: np.ndarray) -> np.ndarray:
        with needing(depth.trusted):
            return piece.log_density(x)

    breaks = [float(piece.point(u)) for u in _breaks(piece)]
    return Given(function, (float(piece.lo), float(piece.hi)), breaks, _centres(piece), depth, True)


def _centres(piece: Stretch) -> Knots:
    """Soft knots where the mass is."""
    if is_named(piece) and not piece.is_bent:
        exact = piece.formula("quantile")
        low, middle, high = exact(_QUARTILES) if exact else quantile([piece], _QUARTILES)
        return Knots.of([middle], max(min(middle - low, high - middle), 1e-250))
    with needing(BULK.trusted):
        points = quantile([piece], _LEVELS)
        scale = np.minimum(0.3 * np.exp(piece.total.log - piece.log_density(points)), np.ptp(points))
    return Knots.of(points, np.fmax(scale, 1e-250)).merged()


def _breaks(piece: Stretch) -> list[float]:
    """The points inside the window of u at which the law's density may not be smooth."""
    law, parameters = piece.law, piece.parameters
    if hasattr(law, "table"):
        knots = law.table(BULK).knots
        found = knots.place[knots.order < np.inf]
    elif is_named(piece):
        found = [law.exact_mode(*parameters)] if _has_kink_at_mode(piece) else []
    else:
        u = piece.variable()
        found = landmarks(law.log_density(u, *parameters), u, u.lo, u.hi)
    inside = [float(each) for each in found if piece.start < each < piece.stop and abs(each) < 1e250]
    if len(inside) > _MOST_BREAKS:
        raise UnsupportedError(
            f"This density has more than {_MOST_BREAKS} breaks, too many to convolve. Restrict it."
        )
    return inside


def _has_kink_at_mode(piece: Stretch) -> bool:
    """A smooth peak falls with the square of the distance, and a kink with the distance itself."""
    law, parameters = piece.law, piece.parameters
    if not hasattr(law, "exact_quantile") or not hasattr(law, "exact_mode"):
        return False
    mode = law.exact_mode(*parameters)
    if not piece.start < mode < piece.stop:
        return False
    peak = law.log_density(mode, *parameters)
    step = 1e-3 * min(np.exp(-peak), mode - piece.ends[0], piece.ends[1] - mode)
    falls = peak - law.log_density(mode + step * np.array([-1.0, 1.0, -0.25, 0.25]), *parameters)
    return bool(falls[2:].sum() > falls[:2].sum() / 8 > 1e-12)
