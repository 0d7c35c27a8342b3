import tracemalloc

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from aggregation.likeness import layout, neighbours, oddities


def clusters(size, width=40, kinds=8, seed=0):
    """Features with far fewer true directions than numbers, as a model's have."""
    random = np.random.default_rng(seed)
    kind = np.arange(size) % kinds
    hidden = 3 * random.normal(size=(kinds, 16))[kind] + random.normal(size=(size, 16))
    return hidden @ random.normal(size=(16, width)), kind


def nearest(values):
    return neighbours.nearest(neighbours.standardised(values))


@pytest.mark.parametrize(
    ("size", "width", "recall"), [(2, 3, 1), (9, 1, 1), (300, 40, 1), (3000, 300, 0.98), (3000, 1, 0.98)]
)
def test_neighbours_are_those_that_comparing_all_pairs_finds(size, width, recall):
    points = neighbours.standardised(clusters(size, width)[0])
    found, exact = neighbours.nearest(points), cdist(points[:300], points)
    np.testing.assert_allclose(
        found.distances[:300], np.take_along_axis(exact, found.rows[:300], 1), atol=1e-3
    )
    best = np.argsort(exact, axis=1)[:, 1 : 1 + neighbours.COUNT]
    assert (
        np.mean([np.isin(wanted, row).mean() for wanted, row in zip(best, found.rows, strict=False)])
        >= recall
    )
    assert all(len({own, *row}) == len(row) + 1 for own, row in enumerate(found.rows.tolist()))


@pytest.mark.parametrize("noise", [0, 1e-5, 1e-3, 0.1])
def test_the_same_features_have_the_same_neighbours_and_many_copies_stay_one_group(noise):
    values = clusters(3000, 300)[0]
    values[::10] = np.random.default_rng(0).normal(values[0], noise, (300, 300))
    one, other = nearest(values), nearest(values)
    assert np.array_equal(one.rows, other.rows) and not (one.rows == np.arange(3000)[:, None]).any()
    group = oddities.duplicates(one)
    assert np.array_equal(np.flatnonzero(group == group[0]), np.arange(0, 3000, 10))


def test_memory_stays_far_below_images_times_images():
    values = clusters(12_000, 8)[0]
    tracemalloc.start()
    nearest(values)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 12_000**2 * 4 / 15


def test_units_and_constant_columns_change_nothing():
    values = clusters(200)[0]
    wild = np.column_stack([values * np.logspace(-200, 200, 40), np.full(200, 7), np.zeros(200)])
    assert np.array_equal(nearest(wild).rows, nearest(values).rows)


def test_copies_are_grouped_however_many_there_are():
    values, random = clusters(400)[0], np.random.default_rng(1)
    for copies in (slice(0, 2), slice(10, 14), slice(20, 60)):
        values[copies] = values[copies][0] + random.normal(0, 0.3, values[copies].shape)
    values[100:130] = values[100]
    group = oddities.duplicates(nearest(values))
    sizes = np.bincount(group)[group]
    assert sizes[[0, 10, 20, 100]].tolist() == [2, 4, 40, 30] and np.count_nonzero(sizes > 1) == 76


@pytest.mark.parametrize("width", [1, 2, 5, 100])
def test_noise_has_next_to_no_copies(width):
    group = oddities.duplicates(nearest(np.random.default_rng(0).random((1000, width))))
    assert len(set(group)) >= 990


def test_features_that_only_name_a_batch_make_no_copies_and_no_outliers():
    found = nearest(np.eye(4)[np.arange(200) % 4])
    assert len(set(oddities.duplicates(found))) == 200 and not len(oddities.outliers(found))


def test_strangers_are_outliers_and_the_furthest_is_first():
    values = clusters(500)[0]
    values[[7, 8]] += np.random.default_rng(1).normal(size=(2, 40)) * [[8], [16]]
    found = oddities.outliers(nearest(values))
    assert found[:2].tolist() == [8, 7] and len(found) < 8


def test_the_map_keeps_kinds_together():
    values, kind = clusters(800, kinds=20)
    points = neighbours.standardised(values)
    places = layout.places(points, neighbours.nearest(points))
    assert np.mean(kind[neighbours.nearest(places).rows] == kind[:, None]) > 0.95


@pytest.mark.parametrize("values", [[[0], [1]], [[0, 1], [0, 1], [1, 1]], np.eye(3)[np.arange(60) % 3]])
def test_the_map_copes_with_very_few_different_images(values):
    points = neighbours.standardised(np.array(values, dtype=float))
    places = layout.places(points, neighbours.nearest(points))
    assert places.shape == (len(points), 2) and ((places > 0) & (places < 1)).all()
