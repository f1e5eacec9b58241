"""Look for all the peaks of a target that hold mass."""

import numpy as np

from measurekit.engines.simulation.peaks import Peak, climb
from measurekit.engines.simulation.target import Target
from measurekit.errors import NotConvergedError
from measurekit.numerics.quadrature.panels import Floats

_NEGLIGIBLE = 15.0
_MOST_ROUNDS = 10
_MOST_PEAKS = 64
_ROUGHLY = {"tolerance": 0.1, "spacing": 0.2, "most_steps": 60}


def _climbed(target: Target, starts: Floats, known: list[Peak], frames: Floats | None = None) -> list[Peak]:
    return climb(target.height, target.slope, starts, known, frames=frames, **_ROUGHLY)  # type: ignore[arg-type]


def _climbed_afresh(target: Target, starts: Floats) -> list[Peak]:
    """Where a sample of the rows shows one peak, only the last steps up to it need them all."""
    if sketch := target.sketch():
        first, *others = climb(*sketch, starts, **_ROUGHLY)  # type: ignore[arg-type]
        if first.converged and not others and target.height(first.point[None])[0] > -np.inf:
            (top,) = _climbed(target, first.point[None], [], first.frame[None])
            if top.converged:
                return [top]
    return _climbed(target, starts, [])


def _scattered(target: Target, rng: np.random.Generator, count: int, reach: float) -> Floats:
    """Opposite pairs of points, at scales from 1 to `reach`. Logs and logits need no such range."""
    scales = reach ** rng.random((count // 2, 1))
    half = rng.normal(size=(count // 2, len(target.variables))) * np.where(
        target.is_real, scales, 1 + np.log(scales) / 3
    )
    return np.stack([half, -half], axis=1).reshape(-1, half.shape[1])


def _first_starts(target: Target, rng: np.random.Generator) -> Floats:
    """A few points where the density is positive."""
    for count, reach in ((4, 1.0), (256, 1e-6), (4096, 1e8)):
        points = _scattered(target, rng, count, reach) / 2
        # Whatever the units of a regression's covariates, it is not saturated next to 0.
        points[0] *= np.where(target.is_real, 1e-12, 1.0)
        if len(points := points[target.height(points) > -np.inf]) > 1:
            return points[:4]
    # The allowed set is small, so look for it about the peak that the density has without it.
    points = _scattered(target, rng, 16, 10.0)
    points = points[target.unbarred_height(points) > -np.inf][:2]
    for peak in climb(target.unbarred_height, target.slope, points) if len(points) else ():
        points = peak.point + _scattered(target, rng, 16384, 30.0) @ peak.frame.T
        if (heights := target.height(points)).max() > -np.inf:
            return points[[heights.argmax()]]
    raise NotConvergedError(
        f"No values of {', '.join(each.name for each in target.variables)} were found at which the density "
        "is positive. Check that the conditions can hold, and write them as bounds, such as a < b."
    )


def first_peaks(target: Target, rng: np.random.Generator) -> list[Peak]:
    return _climbed_afresh(target, _first_starts(target, rng))


def rough_peak(target: Target, rng: np.random.Generator, start: Floats | None) -> Peak:
    """From one start, which is found here if none is given or the density is 0 at it."""
    is_sound = start is not None and target.height(start[None])[0] > -np.inf
    return _climbed_afresh(target, np.array([start]) if is_sound else _first_starts(target, rng)[:1])[0]


def _weighty(peaks: list[Peak]) -> list[Peak]:
    """Climbs that ran out of steps count only where they got about as high as any."""
    top = max(each.height for each in peaks)
    sound = [each for each in peaks if each.converged]
    if not sound or max(each.height for each in sound) < top - 1:
        sound.append(max(peaks, key=lambda each: each.height))
    most = max(each.log_mass for each in sound)
    kept: list[Peak] = []
    for each in sound:
        if not each.log_mass < most - _NEGLIGIBLE and not any(_covers(other, each) for other in kept):
            kept.append(each)
    return kept


def _covers(first: Peak, second: Peak) -> bool:
    """Whether draws about one peak reach the other, as where climbs stop all along a barrier."""
    is_near = first.converged and first.squared_distances(second.point[None])[0] < 16
    return bool(is_near and second.converged and second.squared_distances(first.point[None])[0] < 16)


def confined(target: Target, peak: Peak) -> Peak:
    """With a frame no wider than the barriers about it, of which curvature knows nothing."""
    frame = peak.frame.copy()
    for _ in range(200):
        heights = target.height(peak.point + np.vstack([frame.T, -frame.T])).reshape(2, -1).max(axis=0)
        if not (wide := heights < peak.height - _NEGLIGIBLE).any():
            break
        frame[:, wide] /= 3
    return peak._replace(frame=frame)


def all_peaks(target: Target, peaks: list[Peak], rng: np.random.Generator) -> list[Peak]:
    """Start again from scattered points, until a round finds nothing new."""
    size = len(target.variables)
    if sum(each.converged for each in peaks) < 2 and not target.deserves_wide_search or size > 40:
        return _weighty(peaks)
    for _ in range(_MOST_ROUNDS):
        before = _weighty(peaks)
        count = 8 + 8 * len(before)
        # Symmetric models have peaks at rearrangements and reflections of one peak's coordinates.
        mixed = np.tile(before[0].point, (count, 1))
        mixed[:, target.is_real] = rng.permuted(mixed[:, target.is_real], axis=1)
        mixed[::2, target.is_real] *= rng.choice([-1.0, 1.0], mixed[::2, target.is_real].shape)
        starts = np.vstack([_scattered(target, rng, count, 100.0), np.unique(mixed, axis=0)])
        starts = starts[target.height(starts) > -np.inf]
        peaks = peaks + _climbed(target, starts, peaks) if len(starts) else peaks
        after = _weighty(peaks)
        if all(any(each is old for old in before) or not each.converged for each in after):
            return after
        if len(after) > _MOST_PEAKS:
            break
    raise NotConvergedError(
        f"The density has at least {len(after)} peaks, and the search still finds more. Remove its "
        "symmetries, as with prior.restrict(lambda mu: mu[0] < mu[1])."
    )
