"""The cache, workers, progress and errors."""
