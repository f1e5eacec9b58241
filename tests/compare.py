import numpy as np


def close(got, want, rtol=1e-9, atol=0.0):
    np.testing.assert_allclose(got, want, rtol=rtol, atol=atol, equal_nan=False)


def grid(*axes, order=24):
    """The nodes along each axis, given its panels' edges, and their weights."""
    x, w = np.polynomial.legendre.leggauss(order)
    halves = [np.diff(edges)[:, None] / 2 for edges in axes]
    nodes = [(np.array(e[:-1])[:, None] + h * (x + 1)).ravel() for e, h in zip(axes, halves, strict=True)]
    weights = np.meshgrid(*[(h * w).ravel() for h in halves], indexing="ij")
    return *np.meshgrid(*nodes, indexing="ij"), np.prod(weights, axis=0)
