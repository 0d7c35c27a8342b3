"""What runs and snapshots store with many choices, with images that have no vote, and for many synsets."""

import numpy as np
import pytest
from django.db import connection
from django.db.models import Sum
from django.db.models.functions import Length
from django.test.utils import CaptureQueriesContext

from aggregation import aggregate
from crowdweb.experts import experts
from crowdweb.experts.answers import resolve_answers
from crowdweb.experts.models import LabelPurpose
from crowdweb.runs import summaries
from crowdweb.runs.labels import FinalLabels, RunLabels, final_labels, final_run
from crowdweb.synsets.models import Arrays, Block, Synset
from crowdweb.synsets.models.arrays import table
from crowdweb.votes import exclusions
from tests import factories


def simulated(choices, images=600, workers=40):
    chance = np.random.default_rng(0)
    return [
        (
            f"i{image:04}",
            f"w{worker}",
            f"c{image % choices if chance.random() < 0.8 else chance.integers(choices)}",
        )
        for image in range(images)
        for worker in chance.choice(workers, 3, replace=False)
    ]


def fresh(synset):
    return Synset.objects.visible().get(pk=synset.pk)


def records(labels, **options):
    return {row["image"]: row for chunk in labels.chunks(**options) for row in chunk.records()}


def test_wide_tables_are_packed_and_read_the_same(project):
    wide = table(share=np.eye(300)[np.arange(500) % 300], id=np.arange(500))
    narrow, packed = Arrays.store_many(project.pk, [{"a": np.arange(9)}, {"a": wide}])
    assert (narrow.format, packed.format) == (1, 2)
    packed = Arrays.objects.get(pk=packed.pk)
    assert np.array_equal(packed.read("a", 90, 400), wide[90:400])
    assert np.array_equal(packed.take("a", [499, 0, 250]), wide[[499, 0, 250]])


@pytest.mark.parametrize("choices", [100, 300])
def test_a_run_takes_room_by_the_votes_and_keeps_the_likeliest_choices(project, choices):
    rows = simulated(choices)
    run = final_run(factories.import_rows(project, rows))
    assert Block.objects.aggregate(size=Sum(Length("data")))["size"] < 500 * len(rows)

    exact = aggregate(run.seen.load()).probabilities
    stored = run.results.read("images")["probabilities"]
    kept = choices if choices <= summaries.EXACT_CHOICES else summaries.LIKELIEST
    assert np.allclose(np.sort(stored)[:, -kept:], np.sort(exact)[:, -kept:]) and np.allclose(
        stored.sum(axis=1), 1
    )
    assert sum(run.label_counts) == 600 and [0, 0, len(run.cell_range(0, 0))] in run.pairs


def test_confusions_are_built_for_the_page_of_workers_that_is_asked_for(project, viewer, api):
    run = factories.run(factories.import_rows(project, simulated(4, images=60, workers=9)), "sens-spec")
    wanted = aggregate(run.seen.load(), "sens-spec").workers["confusion"]
    page = api(viewer).get(f"/api/v1/runs/{run.pk}/workers/?cursor=3&limit=4").json()["results"]
    given = [[list(row.values()) for row in worker["confusion"].values()] for worker in page]
    assert np.allclose(given, wanted[3:7], atol=1e-5)


def test_an_image_that_loses_its_votes_has_a_label_only_from_the_expert(project, expert):
    lone = [(image, "alone", "yes") for image in ("b", "d")]
    synset = factories.import_rows(project, [*lone, *((i, w, "no") for i in "ace" for w in "xy")])
    before = final_run(synset)
    experts.record(synset, expert, resolve_answers(synset, [("d", "no")]), LabelPurpose.REVIEW)
    exclusions.start(synset, project.workers.get(key="alone"), True, "", user=expert)
    factories.drain()

    for run in (before, final_run(synset)):
        final = FinalLabels(fresh(synset))
        final.run = run
        found = records(final)
        assert list(found) == ["a", "c", "d", "e"] and final.size == 4
        assert [found["d"][name] for name in ("source", "votes", "majority", "unvoted")] == [
            "expert",
            0,
            "",
            True,
        ]
        assert records(final, unlabelled=True)["b"]["label"] == ""
        assert final.page(final.page(None, 1)[1], 2)[0].keys == ["c", "d"]
    assert run.label_counts == [4, 0] and run.pairs == [[0, 0, 3]] and "b" not in records(RunLabels(run))


def test_many_synsets_are_read_in_as_few_queries_as_two(project, expert):
    def read():
        with CaptureQueriesContext(connection) as queries:
            found = [records(labels) for labels in final_labels(project.synsets.visible())]
        assert found == [records(FinalLabels(synset)) for synset in project.synsets.visible().order_by("pk")]
        return len(queries)

    def load(names):
        rows = [(name, *vote) for name in names for vote in simulated(2, images=5, workers=4)]
        factories.import_text(
            project, factories.to_csv(rows, ("synset", "image", "worker", "label")), f"{names}.csv"
        )
        synset = project.synsets.get(key=names[-1])
        experts.record(synset, expert, resolve_answers(synset, [("i0001", "c0")]), LabelPurpose.REVIEW)

    load("ab")
    few = read()
    load("cdefgh")
    assert read() == few
