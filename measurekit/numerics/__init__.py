"""Quadrature, roots, interpolants and stable special functions, on plain arrays."""
