"""Small crowds as plain rows, and the plain pieces that the slow versions of the methods share."""

from collections import namedtuple

import numpy as np

from aggregation import priorities
from aggregation.votes import build

Row = namedtuple("Row", "image worker choice time slot", defaults=(float("nan"), 0))
NAMES = ("no", "yes", "maybe", "other")


def make(rows, choices=2):
    """`Votes` from rows of numbers. Image 7 gets the key "i007"."""
    image, worker, choice, time, slot = zip(*(Row(*row) for row in rows), strict=True)
    images = [f"i{number:03}" for number in range(max(image) + 1)]
    workers = [f"w{number:03}" for number in range(max(worker) + 1)]
    return build(images, workers, NAMES[:choices], image, worker, choice, time=time, slot=slot)


def random_crowd(seed, choices=2, images=40, workers=9, experts=0):
    """Shuffled rows in which every image and worker has a vote, and expert labels by image number."""
    rng = np.random.default_rng(seed)
    truth = rng.integers(choices, size=images)
    skill = rng.uniform(0.1, 0.9, workers)
    rows = []
    for image in range(images):
        for worker in {image % workers, *rng.choice(workers, rng.integers(1, 6)).tolist()}:
            choice = truth[image] if rng.random() < skill[worker] else rng.integers(choices)
            rows.append(Row(image, worker, int(choice), float(rng.integers(12)), int(rng.integers(3))))
    expert = {int(image): int(truth[image]) for image in rng.choice(images, experts, replace=False)}
    return [rows[index] for index in rng.permutation(len(rows))], expert


def named(expert):
    return {f"i{image:03}": NAMES[choice] for image, choice in expert.items()}


def weighted_vote(rows, weights, choices, expert):
    """Labels by image number. `weights` maps each row to its weight."""
    labels = []
    for image in range(max(row.image for row in rows) + 1):
        cast = [[row for row in rows if (row.image, row.choice) == (image, c)] for c in range(choices)]
        merit = [(round(sum(weights[row] for row in cast[c]), 9), len(cast[c]), -c) for c in range(choices)]
        labels.append(expert.get(image, merit.index(max(merit))))
    return labels


def repeat_until_still(rows, weigh, choices, expert):
    """From majority vote, reweigh and revote until labels come back. Gives them, the weights and the rounds."""
    history = [weighted_vote(rows, dict.fromkeys(rows, 1), choices, expert)]
    while True:
        weights = weigh(history[-1])
        labels = weighted_vote(rows, weights, choices, expert)
        if labels in history:
            return labels, [weights[row] for row in sorted(rows)], len(history)
        history.append(labels)


def accuracy(result, crowd):
    return np.mean(result.label == crowd.truth)


def skilled(choices, images, sizes, seed=0, skill=None, prevalence=None, bias=0):
    """Votes and their truth. A worker is right as often as their `skill`, unless their `bias` picks a favourite."""
    rng = np.random.default_rng(seed)
    skill = rng.uniform(0.55, 0.95, 20) if skill is None else np.array(skill)
    truth = rng.choice(
        choices, images, p=None if prevalence is None else np.divide(prevalence, sum(prevalence))
    )
    sizes = np.broadcast_to(sizes, images)
    image = np.repeat(np.arange(images), sizes)
    worker = np.concatenate([rng.choice(len(skill), size, replace=False) for size in sizes])
    choice = (
        truth[image] + (rng.random(len(image)) > skill[worker]) * rng.integers(1, choices, len(image))
    ) % choices
    choice = np.where(rng.random(len(image)) < bias * worker / len(skill), worker % choices, choice)
    keys = [f"i{n:05}" for n in range(images)], [f"w{n:04}" for n in range(len(skill))]
    return build(*keys, [f"c{n:04}" for n in range(choices)], image, worker, choice, keep_images=True), truth


def from_table(answers, choices=2):
    """`Votes` from images × workers, with -1 for no vote."""
    image, worker = np.nonzero(answers >= 0)
    keys = (
        [f"{letter}{n:04}" for n in range(size)] for letter, size in zip("iw", answers.shape, strict=True)
    )
    return build(*keys, NAMES[:choices], image, worker, answers[image, worker], keep_images=True)


def answers(rng, truth, workers, accuracy, choices=2):
    """Images × workers: independent answers that are right so often."""
    wrong = rng.random((len(truth), workers)) > accuracy
    return (truth[:, None] + wrong * rng.integers(1, choices, wrong.shape)) % choices


def copies(rng, original, count, choices=2):
    """Images × copies of one worker's answers, of which a tenth are made random."""
    shape = len(original), count
    noisy = (rng.random(shape) < 0.1) & (original >= 0)[:, None]
    return np.where(noisy, rng.integers(choices, size=shape), original[:, None])


def key_labels(votes, truth, wrong=0):
    """The truth of the key images, as the expert's labels. The first `wrong` are flipped."""
    keys = priorities.most_contentious(votes.counts)
    said = truth[keys] ^ (np.arange(len(keys)) < wrong)
    return {votes.images[image]: votes.choices[label] for image, label in zip(keys, said, strict=True)}
