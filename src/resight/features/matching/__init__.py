"""Finding which places of two chips correspond. The feature groups measure what these find."""
