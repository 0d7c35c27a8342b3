"""Fetching final labels."""

import hashlib
import json

import pytest
from django.urls import reverse

from aggregation import aggregate, next_votes
from crowdweb.runs import scheduler
from crowdweb.votes import counting, exclusions
from tests import factories
from tests.factories import images_of
from tests.releasing import agreed, freeze, give_picture, overrule, queries, rows_of, unzip, walk


def url(synset, query=""):
    return f"{reverse('api:labels', args=[synset.pk])}?{query}"


def project_url(project, query=""):
    return f"{reverse('api:project-labels', args=[project.pk])}?{query}"


def lines(response):
    return [json.loads(line) for line in response.getvalue().splitlines()]


def test_pages_csv_and_json_lines_say_the_same(synset, api, viewer, expert, monkeypatch):
    monkeypatch.setattr("crowdweb.runs.label_sets._CHUNK", 50)
    client = api(viewer)
    first, second = (row["image"] for row in walk(client, url(synset))[:2])
    overrule(synset, expert, {first: "yes", second: "ambiguous"})

    records = walk(client, url(synset, "limit=7"))
    assert len(records) == synset.current.image_count
    assert (records[0]["label"], records[0]["source"], records[0]["probability"]) == ("yes", "expert", None)
    assert (records[1]["source"], records[1]["ambiguous"], records[1]["stale"]) == ("run", True, True)
    assert lines(client.get(url(synset, "format=jsonl"))) == records
    as_text = {None: "", True: "true", False: "false"}
    assert rows_of(client.get(url(synset, "format=csv")).getvalue()) == [
        {
            name: as_text[value] if value is None or isinstance(value, bool) else str(value)
            for name, value in record.items()
            if name != "probabilities"
        }
        for record in records
    ]


def test_an_import_between_pages_neither_repeats_nor_skips_an_image(project, api, viewer):
    synset, client = agreed(project, dict.fromkeys("bdfh", "yes")), api(viewer)
    first = client.get(url(synset, "limit=2")).json()
    agreed(project, dict.fromkeys(["a", "aa", "c", "g"], "no"))
    assert [row["image"] for row in first["results"] + walk(client, first["next"])] == list("bdfgh")


def test_paging_goes_on_after_an_image_that_has_lost_its_votes(project, api, viewer):
    rows = [(key, "leaver" if key in "ab" else "stayer", "yes") for key in "abcd"]
    synset, client = factories.import_rows(project, rows), api(viewer)
    first = client.get(url(synset, "limit=2")).json()
    rules = counting.Rules.of(synset)
    rules.excluded.add(project.workers.get(key="leaver").pk)
    counting.recount(synset, rules).publish()
    assert [row["image"] for row in walk(client, first["next"])] == ["c", "d"]


def test_the_last_page_takes_no_more_queries_than_the_second(project, api, viewer):
    synset, client = agreed(project, {f"{i:04}": "yes" for i in range(1200)}), api(viewer)
    cursors = [images_of(project).get(key=key).pk for key in ("0009", "1189")]
    second, last = (queries(client, url(synset, f"limit=10&cursor={cursor}")) for cursor in cursors)
    assert second == last


def test_a_run_gives_its_own_labels_and_only_to_its_synset(project, synset, api, viewer, expert):
    client, run = api(viewer), factories.run(synset, "majority")
    first = walk(client, url(synset, f"run={run.pk}"))[0]
    overrule(synset, expert, {first["image"]: "no" if first["label"] == "yes" else "yes"})
    assert all(row["label"] == row["majority"] for row in walk(client, url(synset, f"run={run.pk}")))

    other = agreed(project, {"a": "yes"}, "dog")
    assert client.get(url(other, f"run={run.pk}")).status_code == 404
    waiting = scheduler.start(synset, "tag", user=None)
    assert "it is queued" in client.get(url(synset, f"run={waiting.pk}")).json()["detail"]


@pytest.mark.parametrize("query", ["", "format=csv", "format=jsonl"])
@pytest.mark.parametrize("whole", [False, True])
def test_the_etag_holds_until_a_label_could_differ(project, api, viewer, expert, query, whole):
    synset, client = agreed(project, {"a": "yes", "b": "no"}), api(viewer)
    address = project_url(project, query) if whole else url(synset, query)
    run = factories.run(synset, "majority")
    for change in (
        lambda: scheduler.choose(synset, run),
        lambda: overrule(synset, expert, {"a": "ambiguous"}),
        lambda: agreed(project, {"c": "no"}),
    ):
        headers = {"If-None-Match": client.get(address)["ETag"]}
        unchanged = client.get(address, headers=headers)
        assert (unchanged.status_code, unchanged["ETag"]) == (304, headers["If-None-Match"])
        change()
        assert client.get(address, headers=headers).status_code == 200
    assert client.get(address)["ETag"] != client.get(f"{address}&limit=1")["ETag"]


def test_csv_escapes_formulas_and_json_is_exact(project, api, viewer):
    labels = {"=cmd|' /c calc'!A1": "-1", '-2+3,"x"\ny': "@yes", "007": "-1", "猫\u2028.png": "@yes"}
    synset, client = agreed(project, labels, "=name"), api(viewer)
    assert {row["image"]: row["label"] for row in lines(client.get(url(synset, "format=jsonl")))} == labels
    rows = rows_of(client.get(project_url(project, "format=csv")).getvalue())
    assert {row["image"]: row["label"] for row in rows} == {
        "'=cmd|' /c calc'!A1": "-1",
        '\'-2+3,"x"\ny': "'@yes",
        "007": "-1",
        "猫\u2028.png": "'@yes",
    }
    assert {(row["synset"], row["synset_key"]) for row in rows} == {("'=name", "'=name")}


def test_a_key_that_looks_escaped_comes_back_and_older_releases_keep_their_bytes(project, api, viewer):
    # The import takes one quote off.
    synset, client = agreed(project, {"''-a": "yes", "'-a": "no", "'b": "no"}), api(viewer)
    keys = [row["image"] for row in walk(client, url(synset))]
    assert sorted(keys) == ["'-a", "'b", "-a"]
    release = freeze(project)
    files = unzip(client.get(url(synset, "format=zip")))
    frozen = client.get(project_url(project, "format=csv&release=v1")).getvalue()
    assert hashlib.sha256(frozen).hexdigest() == release.csv_sha256
    for number, content in enumerate([files["labels.csv"], files["missing.csv"], frozen]):
        again = agreed(project, {row["image"]: row["label"] for row in rows_of(content)}, f"again {number}")
        assert [row["image"] for row in walk(client, url(again))] == keys

    del release.card["escapes_quotes"]
    release.save()
    older = rows_of(client.get(url(synset, "format=csv&release=v1")).getvalue())
    assert sorted(row["image"] for row in older) == ["'-a", "'-a", "'b"]


def test_a_project_gives_every_synset_of_its_own(project, outsider, api, viewer):
    client = api(viewer)
    assert walk(client, project_url(project)) == []
    agreed(project, {"a": "yes", "b": "no", "c": "no"})
    agreed(outsider.memberships.get().project, {"secret": "yes"})
    agreed(project, {"a": "pug"}, "dog")
    records = walk(client, project_url(project, "limit=2"))
    assert [(row["synset"], row["image"]) for row in records] == [
        *(("cat", key) for key in "abc"),
        ("dog", "a"),
    ]
    assert lines(client.get(project_url(project, "format=jsonl"))) == records


@pytest.mark.parametrize("query", ["", "release=v1"])
def test_a_projects_pages_are_full(project, api, viewer, query):
    rows = [
        (f"s{n}", f"{n}-{i}", "w", "yes")
        for n, size in enumerate([1, 2, 7, 1, 1, 1, 1, 1])
        for i in range(size)
    ]
    factories.import_text(project, factories.to_csv(rows, ("synset", "image", "worker", "label")))
    freeze(project)
    client = api(viewer)
    for limit, sizes in {3: [3] * 5, 4: [4, 4, 4, 3], 15: [15]}.items():
        pages, address = [], project_url(project, f"limit={limit}&{query}")
        while address:
            answer = client.get(address).json()
            pages.append([row["image"] for row in answer["results"]])
            address = answer["next"]
        assert list(map(len, pages)) == sizes
        assert [key for page in pages for key in page] == [row[1] for row in rows]


def test_an_image_with_no_vote_is_exported_once_it_has_a_label(project, api, web, expert):
    rows = [(key, "stayer" if key == "c" else "leaver", "yes") for key in "abcd"]
    synset, client = factories.import_rows(project, [*rows, ("c", "other", "no")]), api(expert)
    exclusions.start(synset, project.workers.get(key="leaver"), True, user=expert)
    factories.drain()
    overrule(synset, expert, {"b": "no"})
    assert freeze(project).card["counts"]["unvoted"] == 1
    for which in ("", "release=v1&"):
        records = walk(client, project_url(project, f"{which}limit=1"))
        assert [(r["image"], r["majority"] == "", r["unvoted"], r["vote_tied"]) for r in records] == [
            ("b", True, True, False),
            ("c", False, False, True),
        ]
        assert lines(client.get(project_url(project, f"{which}format=jsonl"))) == records
        own = rows_of(client.get(url(synset, f"{which}format=csv")).getvalue())[0]
        assert [own[name] for name in ("source", "majority", "votes", "unvoted")] == [
            "expert",
            "",
            "0",
            "true",
        ]
    batch = rows_of(client.get(reverse("api:needs-votes", args=[synset.pk])).getvalue())
    assert sorted(row["image"] for row in batch[:2]) == ["a", "d"] and batch[2]["image"] == "c"
    for page in (reverse("export", args=[synset.pk]), reverse("project-export", args=[project.pk])):
        assert "Export 2 labels" in web(expert).get(page).text


def test_needs_votes_is_in_the_order_of_next_votes(synset, api, viewer):
    address = reverse("api:needs-votes", args=[synset.pk])
    batch = rows_of(api(viewer).get(address, {"min_votes": 1000}).getvalue())
    assert [row["image"] for row in batch] == next_votes(aggregate(synset.current.load()))


@pytest.mark.parametrize(
    "query",
    ["format=xml", "cursor=x", "cursor=999999", "limit=0", "release=%00", "release=", "cursor=" + "9" * 30],
)
def test_a_bad_query_is_refused_with_its_name(project, api, viewer, query):
    synset = agreed(project, {"a": "yes"})
    for address in (url(synset, query), project_url(project, query)):
        response = api(viewer).get(address)
        assert response.status_code == 400
        assert response.json()["detail"].startswith(query.partition("=")[0])


def test_images_that_need_votes_feed_a_batch_whose_results_come_back_to_them(
    project, api, web, viewer, expert
):
    votes = {
        "sure": "yyy",
        "tied": "yn",
        "single": "y",
        "close": "yyn",
        "own": "yn",
        "odd": "yn",
        "dead": "yn",
    }
    rows = [
        (key, f"w{i}", {"y": "yes", "n": "no"}[v]) for key, said in votes.items() for i, v in enumerate(said)
    ]
    synset, client = factories.import_rows(project, rows), api(viewer)
    overrule(synset, expert, {"own": "yes", "odd": "ambiguous", "dead": "unseen"})
    scheduler.choose(synset, factories.run(synset, "majority"))
    images_of(project).filter(key="tied").update(location="https://pictures.example/tied.png")
    picture = give_picture(project, "single")
    project.synsets.update(name="Felis", definition="a small feline")
    address = reverse("api:needs-votes", args=[synset.pk])

    def wanted(**query):
        return rows_of(client.get(address, query).getvalue())

    assert [row["image"] for row in wanted(confidence=0.6, min_votes=1)] == ["tied"]
    assert client.get(address, {"confidence": "nan"}).status_code == 400
    batch = wanted()
    assert [row["image"] for row in batch] == ["tied", "close", "single"]
    assert batch[2]["image_url"] == f"http://testserver{reverse('api:picture', args=[picture.pk])}"
    page = reverse("export", args=[synset.pk])
    assert "<strong>3 images</strong> need" in web(viewer).get(page).text
    fewer = web(viewer).get(page, {"min_votes": 1}, headers={"HX-Target": "batch-count"})
    assert fewer.text.strip() == "<strong>2 images</strong> need more votes."
    assert batch[0]["image_url"] == "https://pictures.example/tied.png"
    assert rows_of(client.get(reverse("api:project-needs-votes", args=[project.pk])).getvalue()) == batch

    header = [
        "HITId",
        "AssignmentId",
        "WorkerId",
        "AssignmentStatus",
        *(f"Input.{name}" for name in batch[0]),
    ]
    results = [(f"H{i}", f"A{i}", "new", "Approved", *row.values(), "yes") for i, row in enumerate(batch)]
    source = factories.import_text(project, factories.to_csv(results, [*header, "Answer.label"]))
    assert source.job.error == ""
    after = {row["image"]: row["votes"] for row in walk(client, project_url(project))}
    assert after == {key: len(said) + (key in ("close", "single", "tied")) for key, said in votes.items()}
