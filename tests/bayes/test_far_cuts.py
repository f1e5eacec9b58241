import numpy as np
import pytest

import measurekit as mk


@pytest.mark.parametrize("rows", [2_000, 200_000])
def test_a_threshold_whose_posterior_is_a_normal_cut_far_out(rows):
    y = np.random.default_rng(0).gamma(2.4, 1.5, rows)
    post = mk.posterior(mk.Normal(0, 1), lambda t: mk.Exponential(rate=1).shift(t), y)
    # Mills' ratio, to two terms.
    depth = rows - y.min()
    assert y.min() - post.mean() == pytest.approx(1 / depth - 2 / depth**3, rel=1e-8)
    assert post.pdf(y.min()) == pytest.approx(depth + 1 / depth, rel=1e-8)
