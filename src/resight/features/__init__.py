"""Two descriptions to a named feature vector, with a module for each feature group."""
