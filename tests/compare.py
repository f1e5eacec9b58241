import numpy as np


def close(got, want, rtol=1e-9, atol=0.0):
    np.testing.assert_allclose(got, want, rtol=rtol, atol=atol, equal_nan=False)
