"""A catalogue sorts a study's photos into individuals, and remembers why. This is the identify journey.

Start at `identifying.identify`, which lists the steps, or at `catalogue.Catalogue`, which is what a program can do with
one. Four ideas carry the package:

- An **entry** is one stored annotation, and a **score** is the model's probability that two entries match (`records`).
- An **event** is one line in a `log` that only grows: an answer, a link, a name, an undo (`events`).
- A **state** is the catalogue at one revision (`state`). Individuals are never stored. Each `animal` is derived from
  the events (`identity_graph`), which is why any event can be taken back.
- A **transaction** saves some changes together and makes the next revision (`transaction`).

The store (`store`, `transaction`, `database`, `backups`) keeps these safe and decides nothing. Policy lives above it,
mostly as functions from a state to new events:

- what a table states (`stating`), and which frames of a camera trap are one animal (`bursts`);
- what to search for (`searching`, `looking_again`), and what the scores say of two animals (`candidates`);
- what the model links by itself (`linking`), and how a person puts things right (`corrections`, `undoing`);
- what must be asked (`agenda`), what is worth asking (`doubts`, `cuts`, `forecasts`), and what may still be wrong
  (`estimates`).

A change affects only a few animals. Each state knows which (`lineage`), so what is derived from the whole catalogue is
brought up to date, and not derived again (`State.kept_up`, `tally`).
"""
