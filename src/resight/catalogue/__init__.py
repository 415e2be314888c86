"""Looking photos up among stored ones."""
