"""A mixture of heavy-tailed bumps to draw from, and its fit to a target."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from measurekit.engines.progress import Progress
from measurekit.engines.simulation.peaks import Height, Peak
from measurekit.numerics.quadrature.panels import Floats

_DEGREES = 3.0
_LONG_SHARE, _LONG_WIDTH = 0.15, 2.5
_GOOD, _FAIR, _POOR = 0.6, 0.25, 0.03
_MOST_ROUNDS = 14
_MOST_BUMPS = 12
_MANY = 32


@dataclass(frozen=True, eq=False)
class Proposal:
    """Each bump is a normal law, with a share `heavy` of Student's t of the same centre and frame.

    Among many coordinates that t seldom reaches the tail of one alone. So if some are `long_tailed`, a
    further share is a wider t in those, and normal in the rest.
    """

    shares: Floats
    centres: Floats
    frames: Floats
    long_tailed: tuple[int, ...] = ()
    heavy: float = 0.12

    @staticmethod
    def about(peaks: Sequence[Peak], long_tailed: tuple[int, ...] = ()) -> Proposal:
        logs = np.array([each.log_mass for each in peaks])
        shares = special.softmax(logs) + 0.1 / len(peaks)
        centres, frames = np.array([each.point for each in peaks]), np.array([each.frame for each in peaks])
        return Proposal(shares / shares.sum(), centres, 1.03 * frames, long_tailed)

    def draw(self, rng: np.random.Generator, count: int, stratified: bool) -> Floats:
        """A Latin hypercube is never worse than independent draws, and is far better for means."""
        size = self.centres.shape[1]
        levels = rng.random((size * stratified + 2, count))
        if stratified:
            levels = (levels + rng.permuted(np.broadcast_to(np.arange(count), levels.shape), axis=1)) / count
        points = special.ndtri(levels[2:]).T if stratified else rng.standard_normal((count, size))
        far, stretches = levels[0] < self.heavy + self._long_share, np.ones((count, 1))
        stretches[far, 0] = np.sqrt(_DEGREES / rng.chisquare(_DEGREES, int(far.sum())))
        partly = levels[0] < self._long_share
        points[far & ~partly] *= stretches[far & ~partly]
        owners = np.searchsorted(np.cumsum(self.shares)[:-1], levels[1])
        for i, (centre, frame) in enumerate(zip(self.centres, self.frames, strict=True)):
            if (rows := np.flatnonzero(partly & (owners == i))).size:
                axes = self._long_axes(frame)
                points[rows] += (_LONG_WIDTH * stretches[rows] - 1) * (points[rows] @ axes) @ axes.T
            own = owners == i if len(self.shares) > 1 else slice(None)
            points[own] = centre + points[own] @ frame.T
        return points

    @property
    def _long_share(self) -> float:
        return _LONG_SHARE if self.long_tailed else 0.0

    def _long_axes(self, frame: Floats) -> Floats:
        """The whitened directions that move the long-tailed coordinates."""
        return np.linalg.qr(frame[list(self.long_tailed)].T).Q

    def _by_bump(self, points: Floats) -> Floats:
        size, logs = points.shape[1], []
        for centre, frame in zip(self.centres, self.frames, strict=True):
            whitened = (points - centre) @ np.linalg.inv(frame).T
            squares = np.einsum("ij,ij->i", whitened, whitened)
            heavy = math.log(self.heavy) + _log_student(squares, size)
            if few := len(self.long_tailed):
                own = np.sum((whitened @ self._long_axes(frame)) ** 2, axis=1)
                partly = _log_student(own / _LONG_WIDTH**2, few) + _log_normal(squares - own, size - few)
                heavy = np.logaddexp(heavy, partly + math.log(_LONG_SHARE) - few * math.log(_LONG_WIDTH))
            normal = math.log1p(-self.heavy - self._long_share) + _log_normal(squares, size)
            logs.append(heavy + np.log1p(np.exp(normal - heavy)))
        return np.array(logs) + (np.log(self.shares) - np.linalg.slogdet(self.frames)[1])[:, None]

    def log_density(self, points: Floats) -> Floats:
        logs = self._by_bump(points)
        top = logs.max(axis=0)
        return top + np.log(np.exp(logs - top).sum(axis=0))

    def refitted(self, points: Floats, weights: Floats) -> Proposal:
        """One step of weighted EM. A bump with few draws stays near what it was."""
        size = points.shape[1]
        owned = special.softmax(self._by_bump(points), axis=0) * weights
        centres, frames = self.centres.copy(), self.frames.copy()
        for i, own in enumerate(owned):
            if not own.sum() > 1e-12:
                continue
            own = own / own.sum()
            noise = float(own @ own)
            trust = 1 / (1 + (size + 2) * noise)
            whitened = (points - centres[i]) @ np.linalg.inv(frames[i]).T
            mean = own @ whitened
            spread = (whitened - mean).T * own @ (whitened - mean)
            centres[i] += frames[i] @ (trust * mean)
            variances, axes = np.linalg.eigh(spread)
            variances = trust * _denoised(variances, noise) + 1 - trust
            frames[i] = frames[i] @ (axes * np.sqrt(np.maximum(variances, 1e-4)))
        shares = owned.sum(axis=1) + 0.03 / len(owned)
        return Proposal(shares / shares.sum(), centres, frames, self.long_tailed, 0.2)

    def extended(self, point: Floats) -> Proposal:
        """With another bump at a point that is drawn too seldom."""
        frame = self.frames[self._by_bump(point[None]).argmax()]
        shares = np.append(0.85 * self.shares, 0.15)
        centres, frames = np.vstack([self.centres, point]), np.vstack([self.frames, [frame]])
        return Proposal(shares, centres, frames, self.long_tailed, self.heavy)


def _denoised(variances: Floats, noise: float) -> Floats:
    """Among many eigenvalues, those within the scatter that chance gives (Marchenko-Pastur) are pooled."""
    if len(variances) < _MANY:
        return variances
    reach = math.sqrt(len(variances) * noise)
    is_chance = np.abs(np.sqrt(np.abs(variances) / variances.mean()) - 1) < 1.1 * reach
    return np.where(is_chance, variances[is_chance].mean(), variances) if is_chance.any() else variances


def _log_normal(squares: Floats, size: int) -> Floats:
    return -size / 2 * math.log(math.tau) - squares / 2


def _log_student(squares: Floats, size: int) -> Floats:
    power = (_DEGREES + size) / 2
    constant = math.lgamma(power) - math.lgamma(_DEGREES / 2) - size / 2 * math.log(_DEGREES * math.pi)
    return constant - power * np.log1p(squares / _DEGREES)


def _tempered(logs: Floats, least: float) -> Floats:
    """Weights, flattened until they are worth `least` draws."""
    for power in 0.7 ** np.arange(60):
        weights = special.softmax(power * logs)
        if least * (weights @ weights) <= 1:
            break
    return weights


def adapted(
    log_density: Height, proposal: Proposal, rng: np.random.Generator
) -> tuple[Proposal, Floats, Floats]:
    """The best of a series of refitted proposals, with the draws that judged it and their log weights."""
    size = proposal.centres.shape[1]
    count, most = max(1024, 60 * size), len(proposal.shares) + _MOST_BUMPS
    # The draws of a round cannot place many bumps among many coordinates.
    most = min(most, len(proposal.shares) + _MOST_BUMPS * _MANY**2 // size**2)
    best: tuple[float, int, tuple[Proposal, Floats, Floats]] | None = None
    with Progress("tuning rounds", _MOST_ROUNDS) as progress:
        for turn in range(_MOST_ROUNDS):
            progress.reach(turn)
            points = proposal.draw(rng, count, stratified=True)
            logs = log_density(points) - proposal.log_density(points)
            kept = logs > -np.inf
            efficiency = 1 / np.sum(special.softmax(logs) ** 2) / count if kept.any() else 0.0
            if best is None or efficiency > best[0]:
                best = efficiency, turn, (proposal, points, logs)
            has_stalled = size >= _MANY and best[0] > _POOR and turn > best[1] + 1
            if efficiency > _GOOD or best[0] > _FAIR and turn > 3 or has_stalled or not kept.any():
                break
            points, logs = points[kept], logs[kept]
            weights = _tempered(logs, min(5 * size + 20, len(logs) / 2))
            proposal = proposal.refitted(points, weights)
            if turn and len(proposal.shares) < most:
                proposal = proposal.extended(points[logs.argmax()])
                for _ in range(3):
                    proposal = proposal.refitted(points, weights)
            count = max(count, min(2 * count, 400 * size, 16384))
    assert best is not None
    return best[2]
