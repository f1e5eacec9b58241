"""The pieces that a measure is a sum of, and the questions that a sum of pieces answers."""
