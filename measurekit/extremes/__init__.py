"""Minima, maxima and order statistics of independent numbers, on pieces."""
