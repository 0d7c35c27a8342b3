"""Keeping what is derived from a synset up to date: its count, then its key images and run, then its plans.

- `revisions`: the one version of a synset's inputs, and which runs are up to it
- `changes`: what a writer calls, which queues the job in `tasks`
- `plans`: when a collection is planned again
- `on_demand`: running what is stale because someone asks
- `rests`, `interim`: how little time and disk a steady feed of votes may take
"""
