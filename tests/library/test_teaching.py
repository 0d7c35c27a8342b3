import numpy as np

from aggregation import aggregate, priorities, simulation
from aggregation.evidence.inputs import Rows

COUNTS = np.array([[3, 2], [2, 3], [5, 0], [0, 5], [4, 1], [1, 4]])
SHARES = COUNTS / 5
NONE = np.zeros(6, dtype=bool)


def test_the_labels_take_turns_by_lesson():
    lesson = np.array([9, 1, 8, 3, 7, 2.0])
    assert priorities.next_round(COUNTS, SHARES, NONE, 4, lesson=lesson).tolist() == [0, 3, 2, 5]
    assert priorities.next_round(COUNTS, SHARES, np.arange(6) < 4, lesson=lesson).tolist() == [4, 5]


def test_with_no_lesson_it_goes_on_by_contention():
    assert priorities.next_round(COUNTS, SHARES, NONE, 4).tolist() == [0, 1, 4, 5]


def test_one_round_teaches_a_kind_that_contention_misses():
    crowd = simulation.confusing(
        images=1500, workers=40, true=0.15, look_alikes=0.15, limit_cases=0.1, confused=0.7
    )
    votes, taken = crowd.votes, np.zeros(1500, dtype=bool)
    taken[priorities.most_contentious(votes.counts)] = True

    def learn(images):
        return aggregate(votes, expert={votes.images[i]: votes.choices[crowd.truth[i]] for i in images})

    first = learn(np.flatnonzero(taken))
    more = priorities.next_round(votes.counts, first.probabilities, taken, lesson=first.expected_gain)
    assert len(set(more)) == 16 and not taken[more].any()
    by_lesson, by_contention = (
        np.count_nonzero(learn([*np.flatnonzero(taken), *images]).label != crowd.truth)
        for images in (more, priorities.most_contentious(votes.counts, 16, taken))
    )
    assert by_lesson < 0.9 * by_contention
    assert by_lesson < 0.8 * np.count_nonzero(first.label != crowd.truth)


def test_a_round_passes_over_look_alikes_of_its_own_and_of_earlier_images():
    values = np.random.default_rng(0).normal(size=(200, 64))
    values[[1, 2]], values[4] = values[0], values[199]
    counts, lesson = np.tile([3, 2], (200, 1)), -np.arange(200.0)
    judged, described = np.arange(200) == 199, np.delete(np.arange(200), 3)

    def drawn(count, features, exclude=judged):
        rows = Rows(described, features[described])
        return priorities.next_round(
            counts, counts / 5, exclude, count, lesson=lesson, features=[rows]
        ).tolist()

    assert drawn(3, values) == [0, 3, 5]
    assert drawn(3, np.ones((200, 4))) == [0, 1, 2]
    assert sorted(drawn(16, values, np.arange(200) > 4)) == [0, 1, 2, 3, 4]
