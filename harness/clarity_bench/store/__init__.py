"""Fits, runs and caches on disk, the committed runs, and their format."""
