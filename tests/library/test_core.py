"""Votes, versions, choices, key images, the engine and results."""

import math

import numpy as np
import pandas as pd
import pytest

from aggregation import InputError, aggregate, priorities
from aggregation.choices import fold, is_pair, ordered
from aggregation.methods.result import decide
from aggregation.votes import Status, build, current_versions, identify_votes
from tests.library.crowds import make

NAN = math.nan


class TestVotes:
    def test_keys_are_sorted_and_unused_ones_dropped(self):
        votes = build(
            ["b", "unused", "a"], ["z", "y"], ["no", "yes", "maybe"], [0, 2, 2], [0, 0, 1], [1, 0, 1]
        )
        assert (votes.images, votes.workers) == (["a", "b"], ["y", "z"])
        assert votes.counts.tolist() == [[1, 1, 0], [0, 1, 0]]
        assert votes.majority.tolist() == [0, 1]
        assert votes.position.tolist() == [2, 1, 0]
        assert votes.time is None

    @pytest.mark.parametrize(
        ("kept", "other"), [((9, 0), (1, 5)), ((1, 2), (1, 1)), ((0, 0), (NAN, 9)), ((NAN, 2), (NAN, 1))]
    )
    def test_of_repeats_the_latest_counts_in_any_order(self, kept, other):
        rows = [(0, 0, 1, *kept), (1, 0, 0, 4, 0), (0, 0, 0, *other)]
        assert make(rows).choice.tolist() == make(rows[::-1]).choice.tolist() == [1, 0]

    def test_of_equal_repeats_the_last_row_counts(self):
        assert make([(0, 0, 0)] * 40 + [(0, 0, 1)]).choice.tolist() == [1]

    def test_no_votes_are_refused(self):
        with pytest.raises(InputError, match="no votes"):
            build([], [], ["no"], [], [], [])


class TestVersions:
    def test_a_vote_is_its_assignment_and_slot_or_else_its_time(self):
        rows = [
            ("a", 0, 0, 1, 0, 5),
            ("a", 0, 0, 1, 0, 6),
            ("b", 0, 0, 1, 1, 5),
            ("c", 0, 0, 2, 0, 5),
            ("d", 0, 0, 0, 0, 5),
            ("d", 0, 0, 0, 1, 5),
            ("e", 0, 0, 0, 0, NAN),
            ("e", 0, 0, 0, 0, NAN),
            ("f", 0, 1, 1, 0, 5),
            ("g", 1, 0, 1, 0, 5),
        ]
        vote, *columns = map(np.array, zip(*rows, strict=True))
        identity = identify_votes(*columns)
        assert np.array_equal(identity[:, None] == identity, vote[:, None] == vote)

    @pytest.mark.parametrize(
        ("statuses", "holds"),
        [
            ([Status.SUBMITTED, Status.SUBMITTED], 1),
            ([Status.SUBMITTED, Status.REJECTED], 1),
            ([Status.REJECTED, Status.SUBMITTED], 0),
            ([Status.REJECTED, Status.APPROVED, Status.SUBMITTED], 1),
        ],
    )
    def test_the_last_decision_holds(self, statuses, holds):
        current = current_versions(np.zeros(len(statuses), dtype=int), np.array(statuses))
        assert np.flatnonzero(current).tolist() == [holds]


class TestChoices:
    def test_case_spaces_and_accents_fold(self):
        assert fold(" CAFE\u0301 ") == fold("café")

    @pytest.mark.parametrize(
        "choices",
        [
            ("No", "YES"),
            ("-1", "1"),
            ("incorrect", "correct"),
            ("not cat", "cat"),
            ("-1", "0.5", "2", "10", "a"),
            ("cat2", "Cat10", "dog"),
        ],
    )
    def test_order(self, choices):
        assert ordered(choices) == ordered(reversed(choices)) == choices

    def test_pairs_have_a_direction(self):
        assert is_pair("non-duck", "Duck")
        assert not is_pair("yes", "no")
        assert not is_pair("cat", "dog")


class TestKeyImages:
    COUNTS = np.array([[5, 0], [3, 2], [2, 3], [4, 1], [3, 2], [0, 5], [5, 4]])

    def test_contention_counts_disagreeing_pairs(self):
        assert priorities.contention(np.array([[3, 4, 0], [1, 2, 3], [0, 0, 9]])).tolist() == [12, 11, 0]

    def test_sides_take_turns_and_equals_go_by_key(self):
        assert sorted(priorities.most_contentious(self.COUNTS, 4)) == [1, 2, 5, 6]

    def test_a_short_side_is_filled_from_the_other(self):
        assert sorted(priorities.most_contentious(self.COUNTS, 6)) == [1, 2, 3, 4, 5, 6]
        assert len(priorities.most_contentious(self.COUNTS)) == 7

    def test_sixteen_of_each(self):
        counts = np.random.default_rng(0).integers(0, 9, (300, 2))
        yes, product = counts[:, 1] > counts[:, 0], counts.prod(axis=1)
        best = [sorted(np.flatnonzero(side), key=lambda image: -product[image])[:16] for side in (yes, ~yes)]
        assert set(priorities.most_contentious(counts)) == {*best[0], *best[1]}

    def test_a_replacement_keeps_the_side_while_it_can(self):
        def replace(image, taken):
            return priorities.next_contentious(self.COUNTS, image, np.isin(range(7), taken))

        assert replace(2, [2]) == 5
        assert replace(2, [2, 5]) == 6
        assert replace(2, range(7)) is None


class TestDecide:
    def test_ties_go_to_the_most_votes_among_the_tied_and_then_to_the_first(self):
        chances = np.array([[0.4, 0.4, 0.2], [0.2, 0.4, 0.4], [0.3, 0.6, 0.1]])
        label, tie = decide(chances, np.array([[1, 2, 9], [0, 1, 1], [9, 0, 0]]))
        assert (label.tolist(), tie.tolist()) == ([1, 1, 1], [True, True, False])

    def test_yes_must_be_above_the_threshold(self):
        label, tie = decide(np.array([[0.4, 0.6], [0.3, 0.7], [0.2, 0.8]]), np.ones((3, 2)), 0.7)
        assert (label.tolist(), tie.tolist()) == ([0, 0, 1], [False, True, False])


class TestEngine:
    VOTES = make([(image, worker, worker > 0) for image in range(3) for worker in range(3)])

    def test_a_result_names_its_labels_and_parameters(self):
        result = aggregate(self.VOTES, "majority", threshold="0.7")
        assert result.labels == {"i000": "no", "i001": "no", "i002": "no"}
        assert result.probability == pytest.approx(1 / 3)
        assert result.parameters == {"threshold": 0.7}

    def test_expert_labels_fold_and_outrank_the_threshold(self):
        result = aggregate(self.VOTES, "naive-em", {"i000": " YES", "i001": None, "gone": "no"}, threshold=1)
        assert result.label.tolist() == [1, 0, 0]
        assert not result.tie[0]
        assert "'gone'" in result.notes[-1]

    def test_an_expert_may_say_no_where_every_vote_says_yes(self):
        votes = build(["a", "b"], ["w"], ["yes"], [0, 1], [0, 0], [0, 0])
        assert aggregate(votes, "svd").labels == {"a": "yes", "b": "yes"}
        assert aggregate(votes, "svd", {"a": "no"}).labels["a"] == "no"
        votes = build(["a", "b"], ["w"], ["cat"], [0, 1], [0, 0], [0, 0])
        assert aggregate(votes, "majority", {"a": "not cat"}).votes.choices == ("not cat", "cat")

    def test_expert_labels_may_come_from_a_column_with_gaps(self):
        votes = build(["1", "2", "3"], ["w"], ["0", "1"], [0, 1, 2], [0, 0, 0], [0, 0, 1])
        for dtype in (float, "Int64"):
            expert = pd.Series([1, None], index=[1, 2], dtype=dtype)
            assert aggregate(votes, "naive-em", expert).labels["1"] == "1"

    @pytest.mark.parametrize(
        ("arguments", "message"),
        [
            ({"method": "magic"}, "no method 'magic'"),
            ({"method": "majority", "window": 3}, "no parameter 'window'"),
            ({"method": "tag", "file_order": "maybe"}, "true or false"),
            ({"method": "glad", "max_iter": 0}, "max_iter must be a whole number from 1"),
            ({"method": "glad", "tol": "nan"}, "tol must be"),
            ({"expert": "expert.csv"}, "must map image keys to labels"),
            ({"expert": {"i000": "perhaps"}}, "'perhaps' of image 'i000'"),
        ],
    )
    def test_bad_arguments_are_named(self, arguments, message):
        with pytest.raises(InputError, match=message):
            aggregate(self.VOTES, **arguments)

    def test_a_threshold_needs_two_choices(self):
        with pytest.raises(InputError, match="two choices"):
            aggregate(make([(0, 0, 2)], 3), "majority", threshold=0.7)
