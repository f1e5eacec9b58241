"""Domination, likelihoods and posteriors."""
