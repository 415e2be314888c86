"""What an ecologist takes away: occasions, capture histories and exports."""
