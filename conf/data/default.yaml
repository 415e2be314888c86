encounter_gap: 1.0  # hours: one animal's photos this close are one encounter, where the table names none
herd:  # the synthetic herd, used when no table is given
  animals: 48
  encounters: 4
  seed: 0
