"""Several named variables, and the one conditioning operation."""
