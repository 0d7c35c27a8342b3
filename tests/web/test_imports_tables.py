"""True labels, expert labels, definitions and choices."""

import pytest
from django.urls import reverse

from crowdweb.experts.answers import resolve_answers
from crowdweb.experts.labelling import keys
from crowdweb.imports.tables import truth
from crowdweb.runs.labels import FinalLabels, final_run
from tests.factories import drain, import_rows, run, to_csv
from tests.web.importing import counted, done, refused, undo, upload

WITH_TRUTH = to_csv(
    [("1", "w1", "yes", "yes"), ("2", "w1", "no", "yes"), ("3", "w1", "no", "no"), ("4", "w1", "no", "")],
    ("image", "worker", "label", "truth"),
)


@pytest.fixture
def cat(project):
    return import_rows(project, [("1", "w1", "yes"), ("2", "w1", "no"), ("3", "w1", "no")])


def labels(project, rows, kind="labels", header=("image", "label"), **more):
    return upload(project, to_csv(rows, header), "labels.csv", kind, **more)


def verdicts(synset):
    return {
        image: name or mark
        for image, name, mark in synset.verdicts.values_list("image__key", "choice__name", "mark")
    }


def test_a_truth_column_scores_runs_and_trains_nothing(project, django_assert_num_queries):
    source = done(upload(project, WITH_TRUTH))
    synset = project.synsets.visible().get()
    majority = run(synset, "majority")
    assert truth.accuracy(majority) == (2, 3) and not synset.expert_labels.exists()
    with django_assert_num_queries(1):
        assert truth.accuracy(majority) == (2, 3)
    correction = done(labels(project, [("2", "no")], "truth"))
    assert truth.accuracy(majority) == (3, 3)
    undo(correction)
    assert truth.accuracy(majority) == (2, 3)
    undo(source)
    assert truth.accuracy(majority) is None


def test_a_run_is_not_scored_on_what_an_expert_told_it(project, expert):
    done(upload(project, WITH_TRUTH))
    synset = project.synsets.visible().get()
    keys.label(synset, expert, resolve_answers(synset, [("2", "yes")]))
    assert truth.accuracy(run(synset, "supervised"))[1] == 2


def test_a_truth_column_can_train(project):
    source = done(upload(project, WITH_TRUTH, truth_use="train"))
    synset = project.synsets.visible().get()
    assert verdicts(synset) == {"1": "yes", "2": "yes", "3": "no"}
    assert (final_run(synset).expert_count, truth.accuracy(final_run(synset))) == (3, None)
    undo(source)
    done(upload(project, WITH_TRUTH))
    assert verdicts(synset) == {}


def test_truth_that_is_no_choice_is_pointed_out(project):
    source = done(
        upload(
            project, to_csv([("1", "w1", "yes", "1")], ("image", "worker", "label", "truth")), truth="truth"
        )
    )
    assert "not choices" in source.report["notes"][-1]
    assert project.synsets.get().current.choice_names == ["yes"]


def test_a_table_of_expert_labels_is_one_action_that_undo_takes_back(project, cat, admin):
    source = done(labels(project, [("1", "NO"), ("2", "ambiguous"), ("9", "yes")], user=admin))
    assert verdicts(cat) == {"1": "no", "2": "ambiguous"}
    assert source.report["skipped"] == {"image without votes": 1}
    assert list(cat.expert_labels.values_list("source", "user", "action").distinct()) == [
        ("import", admin.pk, source.truths.get().action)
    ]
    assert final_run(cat).expert_count == 1
    undo(source)
    assert verdicts(cat) == {} and final_run(cat).expert_count == 0


def test_the_same_labels_twice_add_nothing_and_outlive_the_first_import(project, cat, admin):
    first = done(labels(project, [("1", "no"), ("2", "no")], user=admin))
    keys.label(cat, admin, resolve_answers(cat, [("2", "yes")]))
    second = done(labels(project, [("1", "no"), ("2", "no")], user=admin))
    assert (cat.expert_labels.count(), second.report["labels"]["new"]) == (3, 0)
    undo(first)
    assert verdicts(cat) == {"1": "no", "2": "yes"}
    undo(second)
    assert verdicts(cat) == {"2": "yes"}


def test_a_label_that_pandas_saved_as_a_float_is_its_choice(project, admin):
    synset = import_rows(project, [("a", "w1", "0"), ("b", "w1", "1")], "numbers")
    done(labels(project, [("a", "1.0"), ("b", "0.0")], user=admin))
    assert verdicts(synset) == {"a": "1", "b": "0"}


def test_a_bad_table_of_labels_stores_none(project, cat):
    assert "row 3: 'dog' is not a choice of cat" in refused(labels(project, [("1", "no"), ("2", "dog")]))
    assert "None of its images" in refused(labels(project, [("9", "no")]))
    dog = import_rows(project, [("1", "w1", "yes")], "dog")
    assert "cat, dog" in refused(labels(project, [("1", "yes")]))
    assert not cat.expert_labels.exists()
    done(labels(project, [("dog", "1", "yes"), ("cat", "1", "no")], header=("synset", "image", "label")))
    assert (verdicts(cat), verdicts(dog)) == ({"1": "no"}, {"1": "yes"})


@pytest.mark.parametrize("votes_first", [True, False])
def test_imagenets_lists_describe_synsets_whichever_comes_first(project, votes_first):
    def describe():
        words = done(
            upload(project, "n00000001\ttabby, tabby cat\nn00000002\tcollie\n", "words.txt", "definitions")
        )
        done(upload(project, 'n00000001\t"a cat" with stripes\n', "gloss.txt", "definitions"))
        return words

    words = None if votes_first else describe()
    import_rows(project, [("1", "w1", "yes")], "n00000001")
    words = words or describe()
    import_rows(project, [("2", "w1", "yes")], "n00000001")
    described = project.synsets.values_list("wnid", "name", "definition")
    assert described.get() == ("n00000001", "tabby, tabby cat", '"a cat" with stripes')
    undo(words)
    assert described.get() == ("n00000001", "n00000001", '"a cat" with stripes')


def test_undoing_definitions_keeps_what_was_written_since(project, cat):
    def define(text):
        return done(upload(project, to_csv([("Cat", text)], ("name", "definition")), "d.csv", "definitions"))

    first, second = define("a feline"), define("a small feline")
    undo(first)
    assert project.synsets.get().definition == "a small feline"
    undo(second)
    assert (project.synsets.get().name, project.synsets.get().definition) == ("cat", "")
    third = define("a feline")
    project.synsets.update(definition="edited")
    undo(third)
    assert project.synsets.get().definition == "edited"


@pytest.fixture
def edit(project, admin, api):
    """`edit(("Y", changes), …)` sends those choices, and gives the synset's choices or the refusal."""
    synset = import_rows(
        project, [("1", "w1", "Y"), ("1", "w2", "yes"), ("1", "w3", "no"), ("2", "w1", "unsure")]
    )
    ids = dict(synset.choices.values_list("name", "pk"))
    client = api(admin)

    def send(*rows):
        body = [{"id": ids.get(name), "name": name, **more} for name, more in rows]
        for row in body:
            if "into" in row:
                row["merged_into"] = ids.get(row.pop("into"))
        response = client.put(reverse("api:choices", args=[synset.pk]), body)
        if response.status_code != 202:
            return response.json()["detail"]
        drain()
        return project.jobs.get(pk=response.json()["job"]).error or project.synsets.get().current.choice_names

    return send


def test_choices_can_be_merged_ignored_renamed_reordered_added_and_put_back(project, edit):
    before = counted(project)
    changes = ("yes", {"name": "a cat"}), ("Y", {"into": "yes"}), ("unsure", {"ignored": True}), ("toy", {})
    assert edit(*changes) == ["a cat", "toy", "no"]
    assert counted(project) == {("1", "w1"): "a cat", ("1", "w2"): "a cat", ("1", "w3"): "no"}
    (label,) = FinalLabels(project.synsets.get()).take([0]).records()
    assert (label["source"], label["stale"]) == ("run", False)
    import_rows(project, [("3", "w1", "y"), ("3", "w2", "yes"), ("3", "w3", "A cat")])
    assert {counted(project)["3", worker] for worker in ("w1", "w2", "w3")} == {"a cat"}
    back = ("no", {}), ("unsure", {"ignored": False}), ("Y", {"into": None}), ("yes", {})
    assert edit(*back) == ["no", "unsure", "Y", "yes", "toy"]
    assert before.items() <= counted(project).items()


def test_merges_follow_their_chain(project, edit):
    assert edit(("Y", {"into": "unsure"}), ("unsure", {"into": "yes"})) == ["no", "yes"]
    assert counted(project)["1", "w1"] == "yes"


def test_choices_that_cannot_be_are_refused(project, edit):
    before = counted(project)
    assert "circle" in edit(("Y", {"into": "yes"}), ("yes", {"into": "Y"}))
    assert "Two choices" in edit(("Y", {"name": "YES"}))
    assert "twice" in edit(("Y", {}), ("Y", {}))
    assert "no choice with the id" in edit(("Y", {"id": 10**9}))
    assert "No vote would count" in edit(
        *((name, {"ignored": True}) for name in before.values()), ("toy", {})
    )
    assert counted(project) == before
    assert edit(("toy", {})) == ["toy", "no", "unsure", "Y", "yes"]


def test_what_an_edit_leaves_out_stays(edit):
    assert edit(("yes", {}), ("Y", {"into": "yes"}), ("unsure", {"ignored": True})) == ["yes", "no"]
    assert edit(("Y", {"name": "yeah"}), ("unsure", {"name": "no idea"})) == ["yes", "no"]
