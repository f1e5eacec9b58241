import pytest

import measurekit as mk


def test_counting_takes_a_predicate():
    assert mk.Counting(lambda x: x**2 == 4) == mk.Counting([-2, 2])


def test_counting_refuses_a_predicate_that_holds_on_an_interval():
    with pytest.raises(mk.UndefinedError, match="not σ-finite"):
        mk.Counting(lambda x: x > 0)


def test_counting_names_the_spelling_for_a_predicate_that_recurs():
    with pytest.raises(mk.UnsupportedError, match=r"Counting\(Integers\).restrict"):
        mk.Counting(lambda n: n % 2 == 0)


def test_a_parameters_domain_may_be_a_predicate():
    fit = mk.likelihood(lambda n: mk.Poisson(n), [1, 2], over={"n": lambda n: (n == 1) | (n == 5)}).mle()
    assert fit.estimate == {"n": 1}


def test_a_predicate_narrows_jeffreys_prior():
    prior = mk.jeffreys(lambda p: mk.Bernoulli(p), over={"p": lambda p: p < 0.5})
    assert prior.cdf(0.25) == pytest.approx(2 / 3, rel=1e-8)  # arcsin(1/2) / arcsin(1/√2)
