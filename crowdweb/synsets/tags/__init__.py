"""Several labels an image.

A *question* is a synset with `has_tags`. It holds the images, votes, exclusions, collections, key images and audits. An
answer, a worker's or an expert's, is one row whose choice is the set of ticked tags (`answers`). Its snapshot has
one choice, and its run gives each image the probability of its least sure tag.

Each *tag* is a yes/no synset whose `question` is that one. It has no rows of votes: its snapshot is made with the
question's (`counts`), its default run too (`runs/tag_runs.py`), and its verdicts follow from the question's expert
labels and its own (`history`). So review, releases and training sets read a tag as they read any synset.
"""
