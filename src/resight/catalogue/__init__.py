"""A catalogue sorts a study's photos into individuals, and remembers why. This is the identify journey.

Start at `identifying.identify`, which lists the steps. Four ideas carry the package:

- An **entry** is one stored annotation, and a **score** is the model's probability that two entries match (`records`).
- An **event** is one line in a log that only grows: an answer, a link, a name, an undo (`events`).
- A **state** is the catalogue at one revision (`state`). Individuals are never stored. They are derived from the
  events (`identity_graph`), which is why any event can be taken back.
- A **transaction** saves some changes together and makes the next revision (`transaction`).

The store (`store`, `transaction`, `database`, `backups`) keeps these safe and decides nothing. Policy lives above it,
mostly as functions from a state to new events: what a table states (`stating`), what the model links by itself
(`linking`), which frames of a camera trap it takes for one animal (`bursts`), what to ask (`questions`) and how a
person puts things right (`corrections`).
"""
