"""Special functions, in forms that keep their digits."""
