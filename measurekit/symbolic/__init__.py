"""Answers in SymPy, for parameters, points and data that are symbols."""
