from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import hypergeom

from aggregation import InputError
from aggregation.quality.audit import Cell, Estimate, Marks, compare, rates

SIDES = [(), ("method",), ("majority",), ("majority", "method")]
CATERPILLAR = [
    Cell(12_232, Marks(2, 3, 95), SIDES[0]),
    Cell(159, Marks(55, 38, 7), SIDES[1]),
    Cell(297, Marks(8, 13, 79), SIDES[2]),
    Cell(282, Marks(78, 20, 2), SIDES[3]),
]


@pytest.mark.parametrize(
    ("name", "figures"), [("method", (441, 0.697, 0.038)), ("majority", (579, 0.421, 0.415))]
)
def test_the_papers_caterpillar_cells(name, figures):
    line = rates(CATERPILLAR, name)
    found = line.recognised.value, line.typical.value, line.false_positives.value
    assert found == pytest.approx(figures, abs=0.0005)


def test_caterpillar_misses_and_gain():
    assert rates(CATERPILLAR, "method").missed.value == pytest.approx(12_232 * 0.02 + 297 * 0.08)
    result = compare(CATERPILLAR, "method")
    assert result.gain.value == pytest.approx(159 * 0.48 + 297 * 0.71)
    assert result.verdict == "better"
    assert compare(CATERPILLAR, "majority", "method").verdict == "worse"
    assert compare(CATERPILLAR[1:3], "method") == result


def test_no_verdict_before_the_planned_sample_is_judged():
    early = compare([replace(cell, planned=101) for cell in CATERPILLAR], "method")
    assert early.gain.low > 0
    assert (early.complete, early.verdict) == (False, "can't tell")
    assert compare([replace(cell, planned=100) for cell in CATERPILLAR], "method").verdict == "better"


def test_a_close_result_cannot_be_told():
    assert compare([Cell(1000, Marks(11, 0, 9), ["method"])], "method").verdict == "can't tell"
    assert compare(CATERPILLAR, "majority").verdict == "can't tell"


def test_one_cell_gets_the_exact_interval():
    plausible = [
        m for m in range(301) if min(hypergeom.sf(6, 300, m, 40), hypergeom.cdf(7, 300, m, 40)) > 0.025
    ]
    assert rates([Cell(300, Marks(7, 3, 30))], "method").missed == Estimate(52.5, plausible[0], plausible[-1])


def test_empty_unjudged_and_fully_judged_cells():
    assert rates([Cell(0, positive_for=["method"])], "method").typical is None
    waiting = [Cell(40, positive_for=["method"]), Cell(10, positive_for=["method", "majority"]), Cell(0)]
    assert rates(waiting, "method").typical == Estimate(None, 0, 1)
    assert rates(waiting, "method").missed == Estimate(0, 0, 0)
    assert compare(waiting, "method").gain == Estimate(None, -40, 40)
    done = [Cell(10, Marks(7, 1, 2), ["method"], planned=100)]
    assert rates(done, "method").typical == Estimate(0.7, 0.7, 0.7)
    assert compare(done, "method").gain == Estimate(5, 5, 5)
    assert compare(done, "method").complete


def test_known_images_are_in_no_figure():
    line = rates([Cell(120, Marks(5, 0, 5), ["method"], known=Marks(positive=20))], "method")
    assert line == rates([Cell(100, Marks(5, 0, 5), ["method"])], "method")
    assert (line.recognised.value, line.typical.value) == (100, 0.5)
    assert compare([Cell(4, positive_for=["majority"], known=Marks(0, 0, 4))], "method").gain == Estimate(
        0, 0, 0
    )


def test_more_marks_than_images_are_refused():
    with pytest.raises(InputError, match="cell of 5 images"):
        Cell(5, Marks(3, 0, 0), known=Marks(3, 0, 0))


def figures(cells):
    lines = [rates(cells, name) for name in ("method", "majority")]
    parts = [part for line in lines for part in (line.typical, line.false_positives, line.missed)]
    return [*parts, compare(cells, "method").gain]


def test_intervals_narrow_as_judging_goes_on():
    widths = [
        [
            part.high - part.low
            for part in figures([Cell(200, Marks(3 * n, n, 6 * n), side) for side in SIDES])
        ]
        for n in (0, 1, 2, 5, 10, 20)
    ]
    assert (np.diff(widths, axis=0) < 0).all()
    assert not any(widths[-1])


@pytest.mark.parametrize("sample", [5, 30, 100])
@pytest.mark.parametrize(
    "population",
    [
        [(245, 367, 11_620), (87, 61, 11), (24, 39, 234), (220, 56, 6)],
        # Errors so rare that most samples hold none.
        [(900, 0, 1_999_100), (4950, 0, 50), (75, 0, 2925), (49_000, 0, 1000)],
        [(3, 0, 117), (5, 1, 2), (1, 0, 11), (140, 2, 4)],
        [(500, 0, 500), (300, 400, 300), (5000, 0, 5000), (50, 50, 50)],
    ],
    ids=["caterpillar", "rare errors", "small", "even"],
)
def test_intervals_cover_the_truth(population, sample):
    def audit(draw):
        return figures([Cell(sum(c), Marks(*draw(c)), s) for c, s in zip(population, SIDES, strict=True)])

    rng = np.random.default_rng(0)
    truth = [part.value for part in audit(lambda counts: counts)]
    covered = []
    for _ in range(600):
        parts = audit(
            lambda counts: rng.multivariate_hypergeometric(counts, min(sample, sum(counts))).tolist()
        )
        covered.append([part.low <= value <= part.high for part, value in zip(parts, truth, strict=True)])
    assert np.mean(covered, axis=0).min() >= 0.93
