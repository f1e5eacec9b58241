"""Simulate a traced log-density that has too many variables for quadrature."""
