"""Integrate and sample a traced log-density over a region."""
