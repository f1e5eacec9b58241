"""Pushforwards of pieces on the line by a traced function of one number."""
