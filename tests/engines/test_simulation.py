"""The simulation engine, against integrals known in closed form."""

import sys

import numpy as np
import pytest
from scipy import special, stats

from measurekit.engines import progress
from measurekit.engines.simulation.chains import Chains
from measurekit.engines.simulation.draws import Effort, pareto_shape
from measurekit.engines.simulation.engine import Simulation
from measurekit.engines.simulation.peaks import climb
from measurekit.engines.simulation.target import Target
from measurekit.errors import NotConvergedError, UndefinedError, UnsupportedError
from measurekit.expr import Variable
from measurekit.numerics.mixing import effective_sizes, r_hats
from measurekit.numerics.smooth_cdf import SmoothCdf

LOG_NORMAL = 0.5 * np.log(2 * np.pi)


def variables(count=4, **ends):
    return [Variable(f"x{i}", **ends) for i in range(count)]


def normal(xs):
    return -sum(x**2 for x in xs) / 2


def gammas(effort=None):
    xs = variables(lo=0.0)
    return Simulation(sum(2 * np.log(x) - x for x in xs), xs, effort=effort)


def assert_mass(simulation, log_total):
    assert abs(simulation.log_total - log_total) < 4 * simulation.error < 0.08


def test_reported_errors_cover_the_true_ones():
    scores = []
    for seed in range(30):
        simulation = gammas(Effort(1000, seed))
        mean, error = simulation.sampler.draws.estimate(simulation.variables[0] * simulation.variables[1])
        scores.append([(simulation.log_total - 4 * np.log(2)) / simulation.error, (mean - 9) / error])
        assert simulation.sampler.draws.ess >= 1000
    spreads = np.sqrt(np.mean(np.square(scores), axis=0))
    assert np.all((spreads > 0.2) & (spreads < 1.3))


def test_bad_scales_and_collinearity_need_no_help():
    a, b, c, d = xs = variables()
    simulation = Simulation(normal([1e6 * (a + b), a - b - 5e3, 1e-7 * c - 40, 1e8 * d]), xs)
    assert_mass(simulation, 4 * LOG_NORMAL - np.log(2e7))
    np.testing.assert_allclose(simulation.mode()[0][c], 4e8, rtol=1e-6)


def test_constraints_become_ranges_or_bar_points():
    xs = variables()
    assert_mass(
        Simulation(normal(xs), xs, [xs[i] < xs[i + 1] for i in range(3)]), 4 * LOG_NORMAL - np.log(24)
    )
    assert_mass(Simulation(0.0, xs, [sum(x**2 for x in xs) < 1]), np.log(np.pi**2 / 2))
    xs = variables(5, lo=0.0)
    assert_mass(Simulation(0.0, xs, [sum(xs) < 1]), -np.log(120))


def test_far_peaks_get_their_shares():
    xs = variables()
    simulation = Simulation(
        np.logaddexp(normal([x - 20 for x in xs]), np.log(3) + normal([x + 9 for x in xs])), xs
    )
    assert_mass(simulation, 4 * LOG_NORMAL + np.log(4))
    assert abs(simulation.average([xs[0] > 5])[0] - 0.25) < 0.025


def test_whole_numbers():
    xs, k = variables(), Variable("k", lo=0.0, integer=True)
    simulation = Simulation(
        k * np.log(3) - special.gammaln(k + 1) + normal([x - k / 2 for x in xs]), [*xs, k]
    )
    assert_mass(simulation, 3 + 4 * LOG_NORMAL)
    assert abs(simulation.average([k == 0])[0] - np.exp(-3)) < 0.012


def test_kinks():
    xs = variables(5)
    assert_mass(Simulation(-sum(np.abs(x - 3) * 100 for x in xs), xs), 5 * np.log(0.02))


def test_infinite_masses():
    a, b, c, d = xs = variables()
    s = Variable("s", lo=0.0)
    for simulation, where in [
        (Simulation(normal([a, b, c]), xs), "x3"),
        (Simulation(normal([a + 0.3 * b, c, d - a]), xs), "ridge"),
        (Simulation(normal(xs) - np.log(s) - s, [*xs, s]), "s → 0"),
        (Simulation(normal([x / s for x in xs]) - 5 * np.log(s) - 1 / s, [*xs, s]), "s → ∞"),
    ]:
        assert simulation.log_total == np.inf and where in simulation.divergence


def test_moments_that_diverge():
    xs = variables()
    student = Simulation(-3 * np.log1p(sum(x**2 for x in xs) / 2), xs)
    assert student.average([xs[0] ** 2, -np.exp(xs[1])]) == [np.inf, -np.inf]
    with pytest.raises(UndefinedError):
        student.average([xs[0] ** 3])


def test_draws_are_fresh_and_fit():
    simulation = gammas()
    draws = simulation.sample(20_000, np.random.default_rng(0))[simulation.variables[0]]
    assert len(np.unique(draws)) == 20_000 and stats.kstest(draws, stats.gamma(3).cdf).pvalue > 1e-3


def test_newton_finds_the_curvature():
    a, b = xs = variables(2)
    target = Target(-100 * (b - a**2) ** 2 - (1 - a) ** 2, xs, [])
    (peak,) = climb(target.height, target.slope, np.array([[-1.2, 1.0], [3.0, -2.0]]))
    np.testing.assert_allclose(peak.point, 1, atol=1e-5)
    np.testing.assert_allclose(
        np.linalg.inv(peak.frame @ peak.frame.T), [[802, -400], [-400, 200]], rtol=1e-4
    )


def test_diagnostics():
    rng = np.random.default_rng(0)
    assert abs(pareto_shape(rng.random(100_000) ** -0.8) - 0.8) < 0.15
    repeated = np.repeat(rng.normal(size=(4, 2000, 1)), 5, axis=1)
    assert abs(effective_sizes(repeated)[0] / 8000 - 1) < 0.15
    assert r_hats(repeated)[0] < 1.01 < r_hats(repeated + np.arange(4)[:, None, None])[0]


def test_a_smoothed_cdf_keeps_a_gap_and_inverts():
    rng = np.random.default_rng(0)
    points = rng.normal(size=4000) + 50 * (rng.random(4000) < 0.3)
    curve = SmoothCdf.fitted(points, np.ones(4000), -np.inf, np.inf)
    np.testing.assert_allclose(
        special.ndtr(curve.score(np.array([6.0, 44.0]))), np.mean(points < 25), atol=3e-3
    )
    scores = np.linspace(-6, 6, 101)
    np.testing.assert_allclose(curve.score(curve.point(scores)), scores, atol=1e-9)


def test_without_nutpie_the_error_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "nutpie", None)
    simulation = gammas()
    with pytest.raises(NotConvergedError, match=r'pip install "\.\[nutpie\]"'):
        Chains(simulation._target, simulation._peaks[0], Effort(), "")


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_chains_and_their_bridge():
    pytest.importorskip("nutpie")
    simulation = gammas()
    chains = Chains(simulation._target, simulation._peaks[0], Effort(400), "")
    mean, error = chains.draws.estimate(simulation.variables[0])
    assert abs(mean - 3) < 4 * error and abs(chains.log_total - 4 * np.log(2)) < 4 * chains.error


def test_long_work_shows_a_bar_only_on_a_terminal(monkeypatch, capsys):
    pytest.importorskip("tqdm")
    monkeypatch.setattr(progress, "PATIENCE", 0.0)
    for watched in (False, True):
        monkeypatch.setattr(progress, "is_watched", lambda watched=watched: watched)
        assert gammas().sampler
        assert ("tuning rounds" in capsys.readouterr().err) == watched


def test_a_funnel_is_not_taken_for_an_infinite_mass(monkeypatch):
    monkeypatch.setitem(sys.modules, "nutpie", None)
    xs, mu, tau = variables(8), Variable("mu"), Variable("tau", lo=0.0)
    log = normal([mu, tau, *[(x - mu) / tau for x in xs], *[x - 1 for x in xs]]) - 8 * np.log(tau)
    with pytest.raises(NotConvergedError, match="funnel"):
        Simulation(log, [mu, tau, *xs]).log_total  # noqa: B018


def test_a_pole_at_an_edge_is_integrated_while_floats_can_hold_it():
    xs = variables(lo=0.0, hi=1.0)
    assert_mass(Simulation(-0.5 * sum(np.log1p(-x) for x in xs), xs), 4 * np.log(2))
    with pytest.raises(UnsupportedError, match="within rounding"):
        Simulation(-0.93 * sum(np.log1p(-x) for x in xs), xs).log_total  # noqa: B018
