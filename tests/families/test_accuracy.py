"""Every scalar family meets the stated accuracy, from its centre to its far tails."""

import pytest

from tests.families.accuracy import TOLERANCE, references, worst_misses

REFERENCES = references()


@pytest.mark.parametrize("family", REFERENCES, ids=lambda family: family.__name__)
def test_family_agrees_with_its_reference(family):
    worst = worst_misses(family, REFERENCES[family]).values()
    misses = [f"{miss.where} is off by {miss.error:.1e}" for miss in worst if miss.error > TOLERANCE]
    assert not misses, "\n".join(misses)
