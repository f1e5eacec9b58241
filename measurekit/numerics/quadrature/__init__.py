"""Integrals, sums and quantiles in one dimension."""
