"""Several labels an image. Each tag is a yes/no question, and one answer votes on all the tags that were shown.

`spelling` is an answer as text, `answers` holds many as arrays, `model` fits all tags together, and `results` gives
each tag's `Result`.
"""
