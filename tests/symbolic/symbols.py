"""Symbols with full, partial and no assumptions."""

import sympy as sp

a, b, c, d, s, x, y, y1, y2 = sp.symbols("a b c d s x y y1 y2", positive=True)
mu, t, v = sp.symbols("mu t v", real=True)
n, k = sp.symbols("n k", integer=True, nonnegative=True)
p, q = sp.symbols("p q")
