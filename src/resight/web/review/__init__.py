"""The review page, on which a person answers a catalogue's questions."""
