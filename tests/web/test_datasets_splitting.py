import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from crowdweb.releases.datasets.splits import NONE, join, lots, split

SHARES = [0.1, 0.7, 0.2]
TRAIN = 1


def test_each_stratum_is_split_in_its_shares_and_the_seed_decides_how():
    stratum, every = np.repeat([0, 1, 2], [1000, 50, 3]), np.arange(1053)
    group, nothing = np.where(every < 200, every // 2, every), np.full(1053, NONE)
    first, again, other = (
        split(stratum, group, lots(every, s), nothing, every < 0, SHARES, TRAIN) for s in (1, 1, 2)
    )
    assert [np.bincount(first[stratum == s]).tolist() for s in range(3)] == [
        [100, 700, 200],
        [5, 35, 10],
        [1, 1, 1],
    ]
    assert np.bincount(first[:200]).tolist() == [20, 140, 40]
    assert (first == again).all() and 0.4 < (first == other).mean() < 0.7


@given(
    st.lists(
        st.tuples(
            st.integers(0, 2), st.integers(0, 25), st.sampled_from([NONE] * 4 + [0, 1, 2]), st.booleans()
        ),
        min_size=1,
        max_size=40,
    )
)
def test_no_picture_leaves_its_group_or_its_split(pictures):
    stratum, group, before, train_only = map(np.array, zip(*pictures, strict=True))
    found = split(stratum, group, lots(np.arange(len(group)), 0), before, train_only, SHARES, TRAIN)
    placed = found != NONE
    assert all(len(set(found[placed & (group == number)])) <= 1 for number in group)
    assert (found == before)[placed & (before != NONE)].all()
    assert (found[placed & train_only] == TRAIN).all()
    for number in set(group[~placed]):
        own = group == number
        assert len({*before[own], *[TRAIN] * int(train_only[own].any())} - {NONE}) > 1


def test_groupings_are_joined():
    groups = join(np.array([7, 7, 8, 9, 5]), np.array([1, 2, 2, 3, 4]))
    assert groups[0] == groups[1] == groups[2] and len(set(groups)) == 3


def test_rounding_in_small_classes_does_not_add_up():
    every = np.arange(700)
    found = split(every // 7, every, lots(every, 0), np.full(700, NONE), every < 0, [0.2, 0.8], TRAIN)
    assert np.bincount(found).tolist() == [140, 560]


@given(st.lists(st.lists(st.integers(1, 6), min_size=3, max_size=6), min_size=1, max_size=4))
def test_a_class_with_a_group_for_every_split_is_in_each(classes):
    sizes = np.concatenate(classes)
    group = np.repeat(np.arange(len(sizes)), sizes)
    stratum = np.repeat(np.arange(len(classes)), list(map(sum, classes)))
    found = split(stratum, group, lots(group, 0), np.full(len(group), NONE), group < 0, SHARES, TRAIN)
    assert all(set(found[stratum == number]) == {0, 1, 2} for number in range(len(classes)))
