"""The one torch runner that all neural systems share."""

MATHEMATICS = 4
"""Part of every neural fit's key. Raise it with any change that would alter the weights."""
