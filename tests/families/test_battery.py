"""The laws that every named family obeys."""

import itertools
import pickle
import re

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import integrate

import measurekit as mk
from measurekit.expr import Program, Variable, expand_stable, is_traced, show
from tests.families.battery_cases import LENGTH, SPELLINGS, arguments, at_edges, light_tailed, stripped

LEVELS = np.array([0.001, 0.11, 0.47, 0.83, 0.999])
QUADRATURE = 1e-8
DRAWS = 4000


def for_every_family(examples):
    """Run `test(spelling, *arguments)`, with as many sets of arguments as it takes, on every spelling."""

    def decorate(test):
        # The first example is the simplest one, so at least two are needed.
        @pytest.mark.parametrize("spelling", SPELLINGS, ids=str)
        @settings(max_examples=examples, phases=[Phase.generate])
        @given(data=st.data())
        def run(spelling, data):
            test(spelling, *[data.draw(arguments(spelling)) for _ in range(test.__code__.co_argcount - 1)])

        return run

    return decorate


def outcome(query, *args):
    """The answer, or NaN where there is none."""
    try:
        return query(*args)
    except mk.UndefinedError:
        return np.nan


def is_discrete(law):
    return all(piece.dimension == 0 for piece in law.pieces)


def mass_on_line(law):
    if is_discrete(law):
        return law.pdf(np.arange(law.quantile(0), law.isf(1e-14) + 1)).sum()
    # Between two quantiles, where floats resolve any pole; the tails are known by their levels.
    cuts = law.quantile([0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99])
    cuts = np.unique(np.clip([*cuts, law.mode()], cuts[0], cuts[-1]))
    inner = integrate.tanhsinh(law.continuous.pdf, cuts[:-1], cuts[1:], rtol=1e-11).integral.sum()
    return law.cdf(cuts[0]) + inner + law.sf(cuts[-1])


def mass_of_counts(law):
    total = int(law.sample(rng=0).sum())
    return law.pdf(list(itertools.product(range(total + 1), repeat=LENGTH))).sum()


def mass_near_centre(law):
    """The density's integral over a box in free coordinates, over the share of draws in it; and its error."""
    rng = np.random.default_rng(0)
    draws = law.sample(10 * DRAWS, rng=rng)
    is_matrix, is_simplex = len(law.event_shape) == 2, np.allclose(draws.sum(axis=-1), 1)
    rows, columns = np.tril_indices(LENGTH)
    free = draws[:, rows, columns] if is_matrix else draws[:, : LENGTH - is_simplex]
    lo, hi = np.quantile(free, [0.25, 0.75], axis=0)
    inside = np.all((lo < free) & (free < hi), axis=-1)
    points = box = rng.uniform(lo, hi, (DRAWS, len(lo)))
    if is_matrix:
        points = np.empty((DRAWS, LENGTH, LENGTH))
        points[:, rows, columns] = points[:, columns, rows] = box
    elif is_simplex:
        points = np.column_stack([box, 1 - box.sum(axis=-1)])
    terms = law.pdf(points) * np.prod(hi - lo) / inside.mean()
    return terms.mean(), np.sqrt(terms.var() / DRAWS + 1 / inside.sum())


@for_every_family(3)
def test_mass_is_one(spelling, given):
    law = spelling.family(**given)
    if law.event_shape and not is_discrete(law):
        mass, error = mass_near_centre(light_tailed(spelling, given))
        assert abs(mass - 1) < 5 * error
    else:
        assert_allclose((mass_of_counts if law.event_shape else mass_on_line)(law), 1, QUADRATURE)


@for_every_family(2)
def test_closed_forms_agree_with_the_generic_route(spelling, given):
    law = spelling.family(**given)
    if law.event_shape:
        return
    generic, x = stripped(law), law.quantile(LEVELS)
    assert_allclose(generic.mass(), 1, QUADRATURE)
    spread = x[-2] - x[1]
    for query, args in [("logcdf", [x]), ("logsf", [x]), ("cdf", [x]), ("sf", [x]), ("entropy", [])]:
        expected = getattr(generic, query)(*args)
        assert_allclose(getattr(law, query)(*args), expected, QUADRATURE, 1e-10, err_msg=query)
    for query, args in [
        ("quantile", [LEVELS]),
        ("isf", [LEVELS]),
        ("mean", []),
        ("var", []),
        ("moment", [3]),
    ]:
        actual, expected = (outcome(getattr(each, query), *args) for each in (law, generic))
        assert_allclose(actual, expected, QUADRATURE, QUADRATURE * spread, err_msg=query)


@for_every_family(4)
def test_direct_tails_agree_with_their_logs(spelling, given):
    law = spelling.family(**given)
    for name in ("cdf", "sf"):
        if direct := getattr(law, f"exact_{name}", None):
            x = law.quantile(LEVELS)
            x = x[x < law.quantile(1)]
            with np.errstate(all="ignore"):
                actual = direct(x, *law.parameters)
            assert_allclose(actual, np.exp(getattr(law, f"log{name}")(x)), 1e-12)


@for_every_family(4)
def test_no_point_is_likelier_than_the_mode(spelling, given):
    law = spelling.family(**given)
    try:
        mode = law.mode()
    except (mk.UndefinedError, mk.UnsupportedError):
        assert law.event_shape
        return
    top, others = law.local_density(mode), law.local_density(law.sample(200, rng=0))
    assert np.all((others.dimension > top.dimension) | (others.log <= top.log + 1e-12))
    if is_discrete(law) and not law.event_shape:
        assert law.logpdf(mode - 1) < top.log - 1e-13


@for_every_family(3)
def test_an_affine_image_keeps_its_cdf(spelling, given):
    law = spelling.family(**given)
    if hasattr(law, "exact_affine") and not law.event_shape:
        x = law.quantile(LEVELS[1:-1])
        for shift, scale in [(0.0, 2.0), (1.0, 0.5), (0.0, -2.0), (1.0, -1.0)]:
            if (image := law.exact_affine(shift, scale, *law.parameters)) is not None:
                tail = image.cdf if scale > 0 else image.sf
                assert_allclose(tail(shift + scale * x), law.cdf(x), QUADRATURE)


@for_every_family(3)
def test_draws_fit_the_law(spelling, given):
    law = spelling.family(**given)
    draws = law.sample(DRAWS, rng=1)
    assert draws.shape == (DRAWS, *law.event_shape)
    if not law.event_shape:
        x = law.quantile(np.linspace(0.02, 0.98, 25))
        # The Dvoretzky-Kiefer-Wolfowitz bound, at a false alarm in a million.
        assert_allclose(np.mean(draws[:, None] <= x, axis=0), law.cdf(x), 0, np.sqrt(np.log(2e6) / 2 / DRAWS))
    elif np.all(np.isfinite(variance := outcome(law.var))):
        assert np.all(np.abs(draws.mean(axis=0) - law.mean()) <= 6 * np.sqrt(variance / DRAWS) + 1e-12)


@for_every_family(3)
def test_draws_of_vectors_have_the_stated_spread_and_entropy(spelling, given):
    law = light_tailed(spelling, given)
    if law.event_shape:
        draws = law.sample(DRAWS, rng=2)
        centred = draws - law.mean()
        pairs = [(centred**2, law.var())]
        if len(law.event_shape) == 1:
            pairs.append((centred[:, :, None] * centred[:, None, :], law.cov()))
        if hasattr(law, "exact_entropy"):
            pairs.append((-law.logpdf(draws), law.entropy()))
        for terms, expected in pairs:
            errors = terms.std(axis=0) / np.sqrt(DRAWS)
            assert np.all(np.abs(terms.mean(axis=0) - expected) <= 6 * errors + 1e-12)


@for_every_family(2)
def test_a_batch_equals_its_members(spelling, first, second):
    rows = [first, second, *at_edges(spelling, first)]
    members = [spelling.family(**row) for row in rows]
    batch = spelling.family(**{name: np.stack([row[name] for row in rows]) for name in spelling.names})
    assert batch.batch_shape == (len(rows),)
    assert all(batch[place] == member for place, member in enumerate(members))
    x = np.stack([member.sample(rng=0) for member in members])[:, None]
    on_line = [("logcdf", x), ("sf", x), ("quantile", LEVELS[:, None])] * (not batch.event_shape)
    for query, points in [("logpdf", x), *on_line]:
        expected = np.hstack([getattr(member, query)(points) for member in members])
        assert_allclose(getattr(batch, query)(points), expected, 1e-11, 1e-14, err_msg=query)
    for query in ("mean", "var"):
        expected = [outcome(getattr(member, query)) for member in members]
        if not any(np.isnan(each).any() for each in expected):
            assert_allclose(getattr(batch, query)(), expected, 1e-11, 1e-14, err_msg=query)
    assert np.all(batch.logpdf(batch.sample(3, rng=0)) > -np.inf)


@for_every_family(2)
def test_one_array_broadcasts_against_the_other_arguments(spelling, given):
    law = spelling.family(**given)
    x = law.sample(rng=0)
    for name, value in given.items():
        batch = spelling.family(**given | {name: np.broadcast_to(value, (2, 1, *np.shape(value)))})
        assert batch.sample(4, rng=0).shape == (4, 2, 1, *law.event_shape)
        assert_allclose(batch.logpdf(x), np.full((2, 1), law.logpdf(x)), 1e-12, 1e-13, strict=True)


def traced_law(spelling, given):
    """The law of variables, and a function that evaluates an expression in them at `given`."""
    variables = {name: Variable(name, np.shape(value)) for name, value in given.items()}

    def evaluate(value):
        return (
            Program([value], list(variables.values())).first(*given.values()) if is_traced(value) else value
        )

    return spelling.family(**variables), evaluate


@for_every_family(2)
def test_traced_formulas_equal_numeric_ones(spelling, given):
    law = spelling.family(**given)
    traced, evaluate = traced_law(spelling, given)
    x = law.sample(4, rng=0)
    on_line = [("logcdf", [x]), ("logsf", [x])] * (not law.event_shape)
    for query, args in [("logpdf", [x]), ("mean", []), ("var", []), *on_line]:
        if not np.isnan(expected := outcome(getattr(law, query), *args)).any():
            with np.errstate(all="ignore"):
                actual = evaluate(getattr(traced, query)(*args))
            assert_allclose(actual, expected, 1e-11, 1e-13, err_msg=query)


@for_every_family(2)
def test_the_textbook_form_is_the_same_density(spelling, given):
    law = spelling.family(**given)
    traced, evaluate = traced_law(spelling, given)
    x = law.sample(4, rng=0)
    with np.errstate(all="ignore"):
        assert_allclose(evaluate(expand_stable(traced.logpdf(x))), law.logpdf(x), 1e-9, 1e-9)


@for_every_family(3)
def test_repr_evaluates_to_an_equal_law(spelling, given):
    for each in (given, *at_edges(spelling, given)):
        law = spelling.family(**each)
        assert eval(repr(law), {spelling.family.__name__: spelling.family}) == law


@for_every_family(3)
def test_parameters_read_back(spelling, given):
    params = spelling.family(**given).params
    assert params.keys() == spelling.family.domains.keys()
    assert all(np.array_equal(params[name], value) for name, value in given.items())


@for_every_family(3)
def test_every_spelling_of_the_parameters_gives_one_law(spelling, given):
    law = spelling.family(**given)
    x = law.sample(4, rng=0)
    for other in (each for each in SPELLINGS if each.family is spelling.family):
        respelt = other.family(**{name: law.params[name] for name in other.names})
        assert_allclose(respelt.logpdf(x), law.logpdf(x), 1e-12, 1e-13)


@for_every_family(2)
def test_a_law_survives_pickling(spelling, given):
    law = spelling.family(**given)
    x = law.sample(4, rng=0)
    copy = pickle.loads(pickle.dumps(law))
    assert copy == law
    assert np.array_equal(copy.logpdf(x), law.logpdf(x))


def bad_values(domain):
    beyond = [domain.lo - 1.5 + domain.lo_open * 1.5, domain.hi + 1.5 - domain.hi_open * 1.5]
    return [np.nan, *beyond, *[max(domain.lo, 0) + 0.5] * domain.integer]


@for_every_family(1)
def test_a_bad_parameter_is_named_with_its_value_and_domain(spelling, given):
    for name, value in given.items():
        domain = spelling.domain(name)
        for bad in bad_values(domain):
            with pytest.raises(mk.InvalidParameterError) as caught:
                spelling.family(**given | {name: np.full(np.shape(value), bad)})
            message = str(caught.value)
            assert re.search(rf"\b{name}\b", message)
            assert domain.text in message
            assert show(bad) in message
