"""The steps behind a measure, read off what the library did, as text, LaTeX and HTML."""
