"""Conversion to and from SciPy's distributions."""
