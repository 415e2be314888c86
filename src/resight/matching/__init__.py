"""From two descriptions to a feature vector, and one-against-many ranking."""
