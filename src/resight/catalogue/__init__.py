"""Stored sightings and decisions: search, identification, review and capture histories."""
