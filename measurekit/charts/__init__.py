"""Measures of several variables: a log-density over free scalars, and the points that they map to."""
