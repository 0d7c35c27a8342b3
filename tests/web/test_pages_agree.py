"""After any mix of labelling, undoing, runs, thresholds, exclusions and releases, everything tells one story.

The test keeps its own account of the votes that count and of what the experts have said. The export is held to
that, and the API and the pages to the export. Set EXAMPLES to try more sequences than the few by default.
"""

import os
import re
from collections import Counter
from html import unescape

from django.core.cache import cache
from django.db import transaction
from django.urls import reverse
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from crowdweb.experts.answers import answers_by_name
from crowdweb.synsets.models import Image, Worker
from tests import factories
from tests.releasing import rows_of, walk

#: Each image's votes by the workers a to d: clear, split, tied, and resting on one worker.
VOTES = {
    "i0": "yyyy",
    "i1": "nnnn",
    "i2": "yyyn",
    "i3": "ynnn",
    "i4": "yynn",
    "i5": "ny--",
    "i6": "y---",
    "i7": "-n--",
}
EXAMPLES = int(os.environ.get("EXAMPLES", 4))
NAMES = {"y": "yes", "n": "no"}
IMAGES, WHO = st.sampled_from(sorted(VOTES)), st.sampled_from([0, 1])
ANSWERS = st.sampled_from(["yes", "no", "ambiguous", "cleared"])


def number(pattern, text):
    found = re.search(pattern, text)
    return int(found[1]) if found and found[1] != "none" else 0


class Review(RuleBasedStateMachine):
    def __init__(self, synset, browsers, scripts):
        super().__init__()
        self.pk, self.project, self.browsers, self.scripts = synset.pk, synset.project_id, browsers, scripts
        self.values = {name: answer.value for name, answer in answers_by_name(synset).items()}
        self.ids = dict(Image.objects.values_list("key", "pk"))
        #: (action, who, image, answer), for the labels that are not undone.
        self.said = []
        self.excluded, self.releases = set(), {}
        self.start = transaction.savepoint()

    def teardown(self):
        transaction.savepoint_rollback(self.start)
        cache.clear()

    def post(self, who, name, /, *args, **data):
        response = self.browsers[who].post(
            reverse(name, args=args), data, headers={"Accept": "application/json"}
        )
        assert response.status_code in (200, 302), response.text
        factories.drain()
        return response

    def text(self, name, *args, **query):
        response = self.browsers[0].get(reverse(name, args=args), query)
        assert response.status_code == 200
        return " ".join(unescape(re.sub("<[^>]+>", " ", response.text)).split())

    def get(self, path, **query):
        return self.scripts[0].get(f"/api/v1/{path}", query)

    def export(self, **query):
        return self.get(f"synsets/{self.pk}/labels/", format="csv", **query).getvalue()

    def final_run(self):
        return self.get(f"synsets/{self.pk}/final-run/").json()["run"]

    def votes(self, image):
        cast = zip("abcd", VOTES[image], strict=True)
        return Counter(NAMES[vote] for worker, vote in cast if vote != "-" and worker not in self.excluded)

    def opinions(self, image):
        latest = {who: answer for _, who, key, answer in self.said if key == image}
        return set(latest.values()) - {"cleared"}

    def record(self, who, image, answer):
        """Saying the same again makes no action."""
        newest = walk(self.scripts[0], f"/api/v1/synsets/{self.pk}/expert-labels/")[-1:]
        if newest and not newest[0]["undone"] and newest[0]["action"] not in [said[0] for said in self.said]:
            assert (newest[0]["image"], newest[0]["label"]) == (image, answer)
            self.said.append((newest[0]["action"], who, image, answer))
        else:
            own = [said[3] for said in self.said if said[1:3] == (who, image)]
            assert ["cleared", *own][-1] == answer

    @initialize(image=IMAGES, answer=ANSWERS)
    def begin(self, image, answer):
        self.label(0, image, answer, "label")

    @rule(who=WHO, image=IMAGES, answer=ANSWERS, page=st.sampled_from(["label", "judge"]))
    def label(self, who, image, answer, page):
        self.post(who, page, self.pk, image=self.ids[image], answer=self.values[answer])
        self.record(who, image, answer)

    @precondition(lambda self: self.said)
    @rule(place=st.integers(0, 9))
    def undo(self, place):
        action, who, *_ = self.said.pop(place % len(self.said))
        self.post(who, "undo", self.pk, action=action)

    @rule(method=st.sampled_from(["auto", "majority", "sens-spec"]), final=st.booleans())
    def run(self, method, final):
        run = self.post(0, "runs", self.pk, method=method).url.split("/")[-2]
        self.post(0, "choose-run", self.pk, run=run if final else "")

    @rule(threshold=st.sampled_from([0.1, 0.5, 0.9]))
    def move_threshold(self, threshold):
        run = self.get(f"runs/{self.final_run()}/").json()
        preview = self.get(f"runs/{run['id']}/threshold/", threshold=threshold).json()
        self.post(0, "threshold", run["id"], threshold=threshold)
        if not run["stale"]:
            assert Counter(preview["final_counts"]) == Counter(row["label"] for row in rows_of(self.export()))

    @rule(key=st.sampled_from("abcd"))
    def exclude_or_restore(self, key):
        worker, before = Worker.objects.get(key=key).pk, {row["image"]: row for row in rows_of(self.export())}
        job = self.post(0, "worker-previews", self.pk, worker).url.split("/")[-2]
        promise = self.text("worker-preview", self.pk, worker, job)
        self.post(0, "worker-restore" if key in self.excluded else "worker-exclude", self.pk, worker)
        self.excluded ^= {key}
        after = {row["image"]: row for row in rows_of(self.export())}
        changed = sum(
            before[image]["label"] != after[image]["label"] for image in before.keys() & after.keys()
        )
        assert number(r"(\d+) labels? would change", promise) == changed
        assert number(r"(\d+) would be lost", promise) == len(before.keys() - after.keys())

    @precondition(lambda self: len(self.excluded) < 4)
    @rule()
    def release(self):
        name = f"v{len(self.releases)}"
        self.post(0, "releases", self.project, name=name)
        self.releases[name] = self.export()

    @invariant()
    def everything_agrees(self):
        rows = {row["image"]: row for row in rows_of(self.export())}
        self.check_export(rows)
        self.check_api(rows)
        self.check_pages(rows)
        self.check_run()
        for name, content in self.releases.items():
            assert self.export(release=name) == content

    def check_export(self, rows):
        for image in VOTES:
            opinions, votes = self.opinions(image), self.votes(image)
            by_expert = len(opinions) == 1 and opinions <= {"yes", "no"}
            assert (image in rows) == bool(by_expert or votes)
            if row := rows.get(image):
                assert (row["source"] == "expert") == by_expert and (
                    not by_expert or {row["label"]} == opinions
                )
                assert (row["disputed"], row["ambiguous"], row["unvoted"], row["votes"]) == tuple(
                    str(fact).lower()
                    for fact in (len(opinions) > 1, opinions == {"ambiguous"}, not votes, votes.total())
                )

    def check_api(self, rows):
        def listed(route):
            return walk(self.scripts[0], f"/api/v1/synsets/{self.pk}/{route}/?limit=5")

        assert [(r["image"], r["label"], r["source"]) for r in listed("labels")] == [
            (r["image"], r["label"], r["source"]) for r in rows.values()
        ]
        assert {r["image"] for r in listed("disputes")} == {i for i in VOTES if len(self.opinions(i)) > 1}
        assert {r["image"] for r in listed("queue")} == {image for image in rows if not self.opinions(image)}
        wanting = {row["image"] for row in rows_of(self.get(f"synsets/{self.pk}/needs-votes/").getvalue())}
        assert {image for image in VOTES if not self.votes(image) and not self.opinions(image)} <= wanting
        assert not any(rows[image]["source"] == "expert" for image in wanting & rows.keys())

    def check_pages(self, rows):
        overview, finals = self.text("synset", self.pk), Counter(row["label"] for row in rows.values())
        disputed = sum(len(self.opinions(image)) > 1 for image in VOTES)
        for name in NAMES.values():
            assert number(rf"{name} (\d+) final label", overview) == finals[name]
        assert number(r"disagree on (\d+)", overview) == disputed
        assert number(r"Disputes (\d+)", self.text("queue", self.pk)) == disputed
        assert number(r"Export (\d+) label", self.text("export", self.pk)) == len(rows)
        if cast := sum(self.votes(image).total() for image in VOTES):
            assert number(r"Votes (\d+) Workers", overview) == cast
            assert number(r"Expert labels (\d+)", overview) == sum(
                r["source"] == "expert" for r in rows.values()
            )
        image = self.said[-1][2] if self.said else "i6"
        heading = f"Final label: {rows[image]['label']}" if image in rows else "No label yet"
        assert heading in self.text("image", self.pk, self.ids[image])

    def check_run(self):
        run = self.get(f"runs/{self.final_run()}/").json()
        labels = {row["image"]: row["label"] for row in rows_of(self.export(run=run["id"]))}
        voted = {image: votes for image in VOTES if (votes := self.votes(image))}
        tied = {image for image, votes in voted.items() if votes["yes"] == votes["no"]}
        overturned = sum(
            labels[i] != max(votes, key=votes.get) for i, votes in voted.items() if i not in tied
        )
        page = self.text("disagreements", self.pk)
        assert (run["overturned"], run["ties"]) == (overturned, len(tied))
        assert number(r"changes (\w+) of the majority", page) == overturned
        assert number(r"decides (\d+) tied", page) == len(tied)
        assert number(r"(\d+) workers?, as", self.text("workers", self.pk).replace(" ,", ",")) == 4 - len(
            self.excluded
        )


def test_pages_api_and_export_agree_after_every_step(project, expert, admin, web, api):
    rows = [
        (image, worker, NAMES[vote])
        for image, votes in VOTES.items()
        for worker, vote in zip("abcd", votes, strict=True)
        if vote != "-"
    ]
    synset = factories.import_rows(project, rows)
    browsers, scripts = [web(expert), web(admin)], [api(expert), api(admin)]
    options = settings(
        max_examples=EXAMPLES,
        stateful_step_count=12,
        deadline=None,
        derandomize=True,
        phases=[Phase.generate],  # A step takes too long for shrinking, and the steps are printed anyway.
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(lambda: Review(synset, browsers, scripts), settings=options)
