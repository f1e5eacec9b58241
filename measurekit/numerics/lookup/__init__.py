"""Tables that stand in for a costly function on a large array."""
