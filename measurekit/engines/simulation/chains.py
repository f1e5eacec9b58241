"""Hand a target to nutpie's NUTS, check its chains, and find the mass by bridge sampling."""

import math
from typing import Any

import numpy as np
from scipy import special

from measurekit._extras import optional
from measurekit.engines.progress import Progress
from measurekit.engines.simulation.draws import Draws, Effort
from measurekit.engines.simulation.peaks import Peak
from measurekit.engines.simulation.proposal import Proposal
from measurekit.engines.simulation.target import Target
from measurekit.errors import NotConvergedError
from measurekit.numerics.mixing import effective_sizes, r_hats
from measurekit.numerics.quadrature.panels import Floats

_CHAINS = 4
_MOST_R_HAT = 1.02
_MOST_DIVERGENT = 1e-3
_MOST_DEPENDENCE = 30.0


class Chains:
    """Draws of a target with one peak. `failure` says why importance sampling would not do."""

    def __init__(self, target: Target, peak: Peak, effort: Effort, failure: str) -> None:
        self.target, self._failure = target, failure
        size = len(peak.point)
        self._centre = peak.point if peak.converged else np.zeros(size)
        self._frame = peak.frame if peak.converged else np.eye(size)
        rng, length = effort.generator(4), math.ceil(1.3 * effort.ess / _CHAINS)
        points = self._run(rng, length)
        while (ess := float(effective_sizes(points).min())) < effort.ess:
            dependence = len(points) * length / ess
            if not dependence < _MOST_DEPENDENCE:
                raise self._refusal(f"needed {dependence:.0f} draws for each effective one")
            more = math.ceil(1.1 * (effort.ess - ess) * dependence / length)
            points = np.concatenate([points, self._run(rng, length, more)])
        if not (worst := r_hats(points).max()) < _MOST_R_HAT + 4 / length:
            raise self._refusal(f"gave chains that disagree (R-hat {worst:.2f})")
        flat = points.reshape(-1, size)
        self.draws = Draws(target.placed(flat), np.zeros(len(flat)), len(flat), max(len(flat) / ess, 1.0))
        self.log_total, self.error = _bridged(target, points, self.draws.dependence, rng)

    def more(self, rng: np.random.Generator, count: int) -> Draws:
        """A new chain, thinned until its draws are about independent."""
        gap = math.ceil(2 * self.draws.dependence)
        points = rng.permutation(self._run(rng, count * gap, chains=1)[0, ::gap])
        return Draws(self.target.placed(points), np.zeros(count), count)

    def _refusal(self, reason: str) -> NotConvergedError:
        return NotConvergedError(f"{self._failure} NUTS was tried too, and {reason}.")

    def _log_and_slope(self, z: Floats) -> tuple[float, Floats]:
        point = self._centre + self._frame @ z
        log, slope = self.target.slope(point)
        if not (np.isfinite(log) and np.isfinite(slope).all() and self.target.allows(point)):
            return -math.inf, np.zeros(len(z))
        return float(log), slope @ self._frame

    def _run(self, rng: np.random.Generator, length: int, chains: int = _CHAINS) -> Floats:
        """Points by chain and draw."""
        try:
            nutpie = optional("nutpie", "nutpie")
        except ImportError as error:
            raise NotConvergedError(f"{self._failure} Or let NUTS try. {error}") from None
        size = len(self._centre)
        model = optional("nutpie.compiled_pyfunc", "nutpie").from_pyfunc(
            size,
            lambda: self._log_and_slope,
            lambda *seeds: lambda z: {"z": np.array(z)},
            [np.dtype(float)],
            [(size,)],
            ["z"],
            make_initial_point_fn=lambda seed: np.random.default_rng(seed).uniform(-1, 1, size),
        )
        for acceptance in (0.8, 0.97):
            settings = {"draws": length, "tune": 400, "chains": chains, "target_accept": acceptance}
            seed = int(rng.integers(2**31))
            try:
                # The density holds Python's lock, so more cores would only contend for it.
                run = nutpie.sample(model, seed=seed, cores=1, progress_bar=False, blocking=False, **settings)
                trace = _awaited(run)
            except RuntimeError as error:
                raise self._refusal(f"failed ({str(error).splitlines()[0]})") from error
            if (share := float(trace.sample_stats["diverging"].mean())) <= _MOST_DIVERGENT:
                return self._centre + np.asarray(trace.posterior["z"]) @ self._frame.T
        raise self._refusal(f"{share:.1%} of its paths diverged")


def _awaited(run: Any) -> Any:
    """Left to itself, nutpie would answer Ctrl-C with the draws that it has so far."""
    with Progress("NUTS", None) as progress:
        try:
            while True:
                try:
                    return run.wait(timeout=0.2)
                except TimeoutError:
                    progress.tick()
        except KeyboardInterrupt:
            run.cancel()
            raise


def _bridged(
    target: Target, points: Floats, dependence: float, rng: np.random.Generator
) -> tuple[float, float]:
    """The log mass and its standard error, by Meng and Wong's iteration against a fitted bump."""
    fitting, held = (half.reshape(-1, points.shape[2]) for half in np.array_split(points, 2, axis=1))
    centre = fitting.mean(axis=0)
    frame = np.linalg.qr(fitting - centre).R.T / math.sqrt(len(fitting))
    bump = Proposal(np.ones(1), centre[None], frame[None])
    own, other = (
        target.log_density(each) - bump.log_density(each) for each in (held, bump.draw(rng, len(held), True))
    )
    log = float(np.median(own))
    for _ in range(200):
        above, below = special.expit(other - log), special.expit(log - own)
        log += (step := float(np.log(above.mean() / below.mean())))
        if not abs(step) > 1e-8:
            break
    variance = above.var() / above.mean() ** 2 + dependence * below.var() / below.mean() ** 2
    if not math.isfinite(log + variance):
        return float(np.median(own)), 1.0
    return log, math.sqrt(variance / len(held))
