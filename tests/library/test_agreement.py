import json
from itertools import permutations

import numpy as np
import pytest

from aggregation.choices import scale
from aggregation.quality.agreement import Tallies, agreement_of_counts, agreement_report
from aggregation.votes import build
from benchmarks.agreement import STUDIES, coverage
from crowdweb.cli import main


def slow_alpha(units):
    units = [unit for unit in units if len(unit) > 1]
    values = [value for unit in units for value in unit]
    observed = sum(a != b and 1 / (len(unit) - 1) for unit in units for a, b in permutations(unit, 2)) / len(
        values
    )
    expected = sum(a != b for a, b in permutations(values, 2)) / (len(values) * (len(values) - 1))
    return 1 - observed / expected


def test_alpha_agrees_with_its_definition():
    counts = np.random.default_rng(0).integers(0, 3, (40, 3))
    units = [np.repeat(np.arange(3), row).tolist() for row in counts]
    assert agreement_of_counts(counts).alpha == pytest.approx(slow_alpha(units))


def test_raw_agreement_leaves_out_images_with_one_vote():
    assert agreement_of_counts(np.array([[3, 1], [0, 1]])).raw == 0.75


@pytest.mark.parametrize(
    ("counts", "reason"), [([[3, 0], [2, 0]], "same"), ([[1, 0], [0, 1]], "more than one")]
)
def test_undefined_alpha_says_why(counts, reason):
    found = agreement_of_counts(np.array(counts))
    assert (found.raw, found.alpha) == (1, None)
    assert reason in found.reason


def votes_of(table, choices):
    """From raters × images, with None for no vote."""
    cells = [
        (i, w, choices.index(c)) for w, row in enumerate(table) for i, c in enumerate(row) if c is not None
    ]
    images, workers = ([f"{i:03}" for i in range(size)] for size in (len(table[0]), len(table)))
    return build(images, workers, list(map(str, choices)), *zip(*cells, strict=True))


def simulated(missing_share, seed=0, images=80):
    rng = np.random.default_rng(seed)
    said = (rng.integers(0, 5, images) + rng.choice([-2, -1, 0, 0, 0, 1], (4, images))).clip(0, 4)
    return np.where(rng.random(said.shape) < missing_share, None, said)


def test_krippendorffs_own_example():
    """Four observers and twelve units, from "Computing Krippendorff's Alpha-Reliability" (2011)."""
    rows = ["123321412---", "1233224125-3", "-3332342251-", "12332441251-"]
    votes = votes_of([[None if c == "-" else int(c) for c in row] for row in rows], [1, 2, 3, 4, 5])
    assert [round(agreement_report(votes, ordered)["alpha"]["value"], 3) for ordered in (False, True)] == [
        0.743,
        0.815,
    ]


def test_the_textbook_examples_of_fleiss_and_cohen():
    counts = [
        *([0, 0, 0, 0, 14], [0, 2, 6, 4, 2], [0, 0, 3, 5, 6], [0, 3, 9, 2, 0], [2, 2, 8, 1, 1]),
        *([7, 7, 0, 0, 0], [3, 2, 6, 3, 0], [2, 5, 3, 2, 2], [6, 5, 2, 1, 0], [0, 2, 2, 3, 7]),
    ]
    found = agreement_report(
        votes_of(np.array([np.repeat(range(5), row) for row in counts]).T, list(range(5)))
    )
    assert (round(found["pairwise"]["value"], 3), round(found["fleiss"]["value"], 3)) == (0.378, 0.21)
    both = np.repeat([[1, 1, 0, 0], [1, 0, 1, 0]], [20, 5, 10, 15], axis=1)
    assert agreement_report(votes_of(both, [0, 1]))["pairs"] == [
        {"workers": ["000", "001"], "images": 50, "agreement": 0.7, "kappa": pytest.approx(0.4)}
    ]


@pytest.mark.parametrize("level", ["nominal", "ordinal"])
def test_alpha_equals_an_independent_librarys(level):
    table = simulated(0.4)
    theirs = pytest.importorskip("krippendorff").alpha(table.astype(float), level_of_measurement=level)
    assert agreement_report(votes_of(table, list(range(5))), level == "ordinal")["alpha"][
        "value"
    ] == pytest.approx(theirs)


def test_fleiss_kappa_equals_an_independent_librarys_also_for_each_choice():
    fleiss_kappa, votes = (
        pytest.importorskip("statsmodels.stats.inter_rater").fleiss_kappa,
        votes_of(simulated(0), list(range(5))),
    )
    found = agreement_report(votes)
    assert found["fleiss"]["value"] == pytest.approx(fleiss_kappa(votes.counts))
    for choice, own in zip(found["choices"], votes.counts.T, strict=True):
        assert choice["kappa"] == pytest.approx(fleiss_kappa(np.column_stack([own, 4 - own])))
        assert choice["agreement"] == pytest.approx((own * (own - 1)).sum() / (3 * own.sum()))


def test_cohens_kappas_equal_an_independent_librarys():
    score, table = pytest.importorskip("sklearn.metrics").cohen_kappa_score, simulated(0.4).astype(float)
    found = agreement_report(votes_of(simulated(0.4), list(range(5))), ordered=True)["pairs"]
    assert len(found) == 6
    for pair in found:
        both = table[list(map(int, pair["workers"]))]
        both = both[:, ~np.isnan(both).any(axis=0)].astype(int)
        assert (pair["images"], pair["agreement"]) == (
            both.shape[1],
            pytest.approx(np.mean(both[0] == both[1])),
        )
        for name, weights in (("kappa", "quadratic"), ("linear_kappa", "linear"), ("unweighted_kappa", None)):
            assert pair[name] == pytest.approx(score(*both, labels=range(5), weights=weights))


@pytest.mark.parametrize("ordered", [False, True])
def test_an_interval_is_as_wide_as_the_jackknifes(ordered):
    table = simulated(0.3, images=200)
    votes = votes_of(table, list(range(5)))

    def alpha(kept):
        return Tallies(votes.image[kept], votes.choice[kept], 5).figures(ordered).alpha

    without = [alpha(votes.image != i).value for i in range(len(votes.images))]
    found = alpha(slice(None))
    assert found.high - found.low == pytest.approx(
        2 * 1.97 * np.std(without) * np.sqrt(len(without) - 1), rel=0.03
    )


@pytest.mark.parametrize("study", [STUDIES[1], STUDIES[4]])
def test_the_intervals_hold_the_truth_nineteen_times_in_twenty(study):
    assert all(0.92 < share < 0.99 for share in coverage(study, 300).values())


@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize(
    ("table", "pairwise", "alpha"),
    [
        ([[0, 1]], None, None),
        ([[0, None], [None, 1]], None, None),
        ([[0, 0], [0, 0]], 1, None),
        ([[0, 1, 2], [0, 1, 2]], 1, 1),
        ([[0], [1]], 0, 0),
        ([[0, 1], [1, 0]], 0, -0.5),
    ],
)
def test_poor_cases_give_no_nan(table, pairwise, alpha, ordered):
    found = json.loads(json.dumps(agreement_report(votes_of(table, [0, 1, 2]), ordered), allow_nan=False))
    assert (found["pairwise"]["value"], found["alpha"]["value"]) == (pairwise, pytest.approx(alpha))
    assert bool(found["reason"]) == (alpha is None)
    if alpha == 1:
        assert found["alpha"]["low"] < 0.5 and found["alpha"]["high"] == 1


def test_only_the_busiest_workers_are_paired():
    found = agreement_report(
        votes_of([[0, 1, None], [0, None, None], [0, 1, 1], [1, 1, 0]], [0, 1]), most_workers=2
    )
    assert [pair["workers"] for pair in found["pairs"]] == [["002", "003"]] and found["workers"] == 4


@pytest.mark.parametrize(
    "names",
    [
        "-1,2,10",
        "Low,medium,High",
        "1 - poor,2 - fair,10 - good",
        "G1,G2,G10",
        "A,B,C",
        "*,**,***",
        "IV,V,IX",
    ],
)
def test_names_that_tell_their_order(names):
    assert ",".join(scale(sorted(names.split(",")))) == names
    assert scale([*names.split(","), "cannot tell"]) is None


def test_the_command_orders_the_choices_or_asks(tmp_path, monkeypatch, capsys):
    def command(names, *flags):
        rows = [f"{i},{w},{names[c]}" for w, row in enumerate(simulated(0)) for i, c in enumerate(row)]
        (tmp_path / "v.csv").write_text("\n".join(["image,worker,label", *rows]))
        monkeypatch.setattr("sys.argv", ["crowdweb", "agreement", str(tmp_path / "v.csv"), *flags])
        main()
        return json.loads(capsys.readouterr().out)

    plain, ordinal = command("12345"), command("12345", "--ordered")
    assert plain["alpha"]["high"] < ordinal["alpha"]["low"] and plain["fleiss"] == ordinal["fleiss"]
    assert command(["none", "trace", "mild", "moderate", "severe"], "--ordered")["pairs"] == ordinal["pairs"]
    stages = ["egg", "larva", "pupa", "adult", "dead"]
    assert command(stages, "--ordered", "--choices", ",".join(stages))["alpha"] == ordinal["alpha"]
    with pytest.raises(SystemExit, match="--choices, the lowest first"):
        command(stages, "--ordered")
    with pytest.raises(SystemExit, match="lacks 'dead'"):
        command(stages, "--ordered", "--choices", ",".join(stages[:4]))
