"""What our words mean, for the pages to say where a newcomer meets them. `{% term %}` shows one."""

from aggregation import methods

TERMS = {
    "synset": (
        "One question, such as “is this a cat?”, with its choices and the images that it is asked about. "
        "The word is ImageNet's."
    ),
    "worker": "A person in the crowd, who votes on images.",
    "key image": (
        "One of the few images that an expert is asked to label. They are picked for how much they reveal "
        "about which workers to trust."
    ),
    "run": (
        "One use of a method on a synset's votes. It weighs each worker by how far they can be trusted, "
        "and gives each image a label and a probability."
    ),
    "first guess": (
        "A label that a model of pictures and text gave from the choices' names alone, before anybody has voted "
        "or labelled. Training sets leave it out."
    ),
    "stale": "Votes, expert labels or features have changed since the run that gave the labels.",
    "cell": "One box of a table that sets two labellings side by side: the images with that pair of labels.",
    "agreement": "The share of votes that side with their image's majority. Papers quote pairwise agreement instead.",
    "alpha": "Agreement beyond luck. It is 1 when all workers agree, and 0 when they agree only by chance.",
    "at stake": (
        "The labels on which auto and majority vote differ: overturned majorities, and ties that auto does not "
        "give to the first choice. The more there are, the more an expert's minute tends to change. "
        "It is shown while key images wait."
    ),
}


def meaning(word: str) -> str:
    """Of one of `TERMS`, or of a method's name. Empty for a method that is no longer installed."""
    if method := methods.offered().get(word):
        return f"A method that turns votes into labels. {method.summary}"
    return TERMS.get(word, "")
