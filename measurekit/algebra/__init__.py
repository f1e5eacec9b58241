"""Arithmetic on independent random variables, for whole measures."""
