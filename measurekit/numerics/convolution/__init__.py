"""Densities of sums and products, as tables with error control, on plain arrays."""
