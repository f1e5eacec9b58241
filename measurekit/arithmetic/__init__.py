"""Sums, products and ratios of independent numbers, on pieces."""
