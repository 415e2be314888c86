"""What an ecologist takes away once photos have individuals: a report, and files for MARK, RMark and secr.

`resight histories` calls `exports.export_histories`, which goes through the other modules in this order:

- `sources` reads the photos and their individuals from a catalogue or a table.
- `effort` finds the days on which cameras worked, whether or not they saw an animal.
- `occasions` divides the survey in time, and `occasion_file` reads a user's own list of occasions.
- `histories` finds which individual was seen on which occasion, and warns of what would bias an estimate.
- `history_formats` writes that for each program, and `discovery_plot` draws the new individuals over time.
- `secr` adds where each was seen, from the places of the `stations`.

`resight survey` calls `report.write_survey`. It takes the same histories for a period, and adds their `findings`: who
is new or missing, and the `abundance`.
"""
