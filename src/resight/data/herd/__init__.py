"""The synthetic herd: seeded photos of striped and spotted animals, with their labels."""
