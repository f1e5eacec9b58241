"""Distributions as measures: a density always says what it is relative to."""
