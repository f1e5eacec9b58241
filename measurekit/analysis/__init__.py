"""What a traced expression does on a set."""
