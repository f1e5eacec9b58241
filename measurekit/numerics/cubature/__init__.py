"""Integrals and draws in several dimensions, by nested segments or on a lattice."""
