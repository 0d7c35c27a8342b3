"""The data card: where a release's labels came from, and how far they can be trusted."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
from django.db.models import Count, Exists, OuterRef, QuerySet

from aggregation import __version__, quality
from aggregation.votes import Ints
from crowdweb.accounts.projects.models import Project
from crowdweb.collecting.briefings import instructions_of
from crowdweb.collecting.templatetags.collecting import bought_by_doubt
from crowdweb.experts.audits import majority, reports
from crowdweb.experts.audits.models import Audit
from crowdweb.experts.models import ExpertLabel, LabelPurpose, Verdict
from crowdweb.imports.models import State, Upload
from crowdweb.releases import frozen
from crowdweb.releases.label_sets import in_turn
from crowdweb.releases.models import Part, Release
from crowdweb.review.raters import figures
from crowdweb.runs.label_sets import SOURCES
from crowdweb.runs.labels import FinalLabels
from crowdweb.synsets.models import Arrays, Choice, Synset, Worker
from crowdweb.synsets.models.arrays import Table
from crowdweb.votes.models import VoteSource

_SMALL_VOTES = 20_000
_FLAGS = ("tie", "ambiguous", "disputed")
#: Those of a synset's card that the release's adds up.
_COUNTS = [
    "votes",
    "given",
    "pictures",
    *_FLAGS,
    "unvoted",
    "from_audits",
    "accepted",
    *(f"by_{s}" for s in SOURCES),
]


class Copy(NamedTuple):
    """A synset on its way into a release: its unsaved part, and that part's arrays."""

    final: FinalLabels
    part: Part
    arrays: dict[str, Any]


def of_synset(final: FinalLabels, rows: Table) -> dict[str, Any]:
    """What takes no query. `rows` is the part's array `labels`."""
    synset, snapshot, run = final.synset, final.snapshot, final.run
    per_choice = np.bincount(rows["label"], minlength=len(snapshot.choices)).tolist()
    return {
        "wnid": synset.wnid,
        "definition": synset.definition,
        "run": run.pk if run else 0,
        "method": run.method if run else "majority",
        "parameters": run.parameters if run else {},
        "evidence": run.evidence if run else {},
        "library_version": run.library_version if run else __version__,
        "stale": bool(run and run.revision != synset.revision),
        "votes": snapshot.vote_count,
        "given": snapshot.vote_count if snapshot.as_given else 0,
        "workers": snapshot.worker_count,
        "alpha": snapshot.alpha,
        "agreement": _agreement(final, rows),
        "choice_ids": [choice["id"] for choice in snapshot.choices],
        "labels": [
            {"label": name, "images": count}
            for name, count in zip(snapshot.choice_names, per_choice, strict=True)
        ],
        "pictures": int(np.count_nonzero(rows["picture"])),
        "unvoted": int(np.count_nonzero(rows["votes"] == 0)),
        **{flag: int(rows[flag].sum()) for flag in _FLAGS},
        **{f"by_{source}": int((rows["source"] == i).sum()) for i, source in enumerate(SOURCES)},
    }


def _agreement(final: FinalLabels, rows: Table) -> dict[str, Any]:
    """The figures for a paper, and how many of the images with differing votes an expert `settled`."""
    synset, votes = final.synset, figures.of_people(final.synset, final.snapshot)
    found = quality.overall_agreement(votes, synset.ordered)
    by_expert = rows["image"][rows["source"] == SOURCES.index("expert")]
    if not (len(by_expert) and found["split"]):
        return found | {"settled": 0}
    split = figures.split_rows(votes.image, votes.choice)
    return found | {"settled": int(np.isin(final.snapshot.image_rows(by_expert), split).sum())}


def _accepted(synsets: Iterable[Synset]) -> dict[int, int]:
    """How many of each synset's `by_expert` are suggestions that were accepted unseen, and not judged since."""
    said = ExpertLabel.objects.filter(synset__in=synsets, undone=None)
    later = said.filter(synset=OuterRef("synset"), image=OuterRef("image"), pk__gt=OuterRef("pk"))
    last = said.filter(~Exists(later), source=LabelPurpose.ACCEPTED)
    return dict(last.values_list("synset").annotate(Count("pk")))


def alpha_summary(alphas: Iterable[float | None]) -> dict[str, Any]:
    """Synsets ask different questions, so a release's alpha is the median of those of theirs that are defined."""
    defined = [alpha for alpha in alphas if alpha is not None]
    return {
        "alpha": float(np.median(defined)) if defined else None,
        "alpha_range": [min(defined), max(defined)] if defined else [],
    }


def shown_audit(part: Part) -> dict[str, Any] | None:
    """The most telling audit of the run that was released, with the right figures if its own are `superseded`."""
    audit = next((audit for audit in part.card["audits"] if audit["of_released_run"]), None)
    right = audit and majority.superseded(audit)
    return audit | right | {"superseded": audit["sentence"]} if audit and right else audit


def superseded_audits(release: Release) -> list[dict[str, Any]]:
    """The right figures for each audit whose frozen ones are wrong. The card itself never changes."""
    return [
        {"synset": part.name, "synset_key": part.key, "audit": audit["id"], "run": audit["run"]}
        | {"frozen_verdict": audit["verdict"], "frozen_sentence": audit["sentence"], **right}
        for part in in_turn(release.parts.filter(card__audits__0__has_key="id"))
        for audit in part.card["audits"]
        if (right := majority.superseded(audit))
    ]


class Totals:
    """Writes the synsets' cards, and adds them up to the release's."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.methods: Counter[str] = Counter()
        self.workers: set[int] = set()
        self.alphas: list[float | None] = []
        self.agreements: list[tuple[Any, dict[str, Any]]] = []
        #: The ids of the parts' images, and each synset that has no label and so no part.
        self.images: list[Ints] = []
        self.unlabelled: list[tuple[str, Ints]] = []

    def note_unlabelled(self, finals: Iterable[FinalLabels]) -> None:
        for final in finals:
            if len(ids := frozen.pack_unlabelled(final)["image"]):
                self.unlabelled.append((final.name, ids))

    def describe(self, copies: Sequence[Copy]) -> None:
        """Give a group of parts their cards, in a few queries for them all."""
        finals = [copy.final for copy in copies]
        synsets = Synset.objects.filter(pk__in=[final.synset.pk for final in finals])
        excluded = dict(synsets.values_list("pk").annotate(Count("exclusions")))
        marks = Verdict.objects.filter(synset__in=synsets, trains=False).exclude(choice=None)
        from_audits = dict(marks.values_list("synset").annotate(Count("pk")))
        accepted = _accepted(synsets)
        defined = Choice.objects.filter(synset__in=synsets).exclude(definition="")
        definitions = dict(defined.values_list("pk", "definition"))
        audits = defaultdict(list)
        for report in reports.of(Audit.objects.whole().filter(synset__in=synsets)):
            audits[report.audit.synset_id].append(report.summary())
        small = [final.snapshot.arrays for final in finals if final.snapshot.vote_count < _SMALL_VOTES]
        Arrays.prefetch(small, ["workers", "worker_keys", "votes", "image_index"])

        for final, part, stored in copies:
            pk, card = final.synset.pk, of_synset(final, stored["labels"])
            for choice, count in zip(card["choice_ids"], card["labels"], strict=True):
                count["definition"] = definitions.get(choice, "")
            # All of them, so that none is cherry-picked. The most telling comes first.
            own = [audit | {"of_released_run": audit["run"] == card["run"]} for audit in audits[pk]]
            own.sort(key=itemgetter("complete", "of_released_run", "id"), reverse=True)
            # Those of `by_expert` that only an audit's judges gave, and those that nobody looked at.
            card |= {"from_audits": from_audits.get(pk, 0), "accepted": accepted.get(pk, 0)}
            part.card = card | {"excluded_workers": excluded.get(pk, 0), "audits": own}
            self.images += [stored[name]["image"].copy() for name in ("labels", "unlabelled")]
            self.workers.update(final.snapshot.arrays.read("workers")["id"].tolist())
            self._add(part)

    def _add(self, part: Part) -> None:
        card = part.card
        self.counts.update({name: card[name] for name in _COUNTS})
        audited = any(audit["complete"] and audit["of_released_run"] for audit in card["audits"])
        self.counts.update(synsets=1, labels=part.size, stale=int(card["stale"]), audited=int(audited))
        self.counts["tags"] += bool(part.synset and part.synset.question_id)
        for kind in ("features", "predictions"):
            self.counts[f"with_{kind}"] += kind in card["evidence"]
        recipe = {name: card[name] for name in ("method", "parameters", "library_version")}
        self.methods[json.dumps(recipe, sort_keys=True)] += 1
        self.alphas.append(card["alpha"])
        if card["agreement"]["images"]:
            self.agreements.append((part.synset, card["agreement"]))

    def card(self, project: Project) -> dict[str, Any]:
        models = Worker.objects.filter(project=project, is_model=True)
        lone = self.agreements[0] if len(self.agreements) == 1 else None
        strays = [ids for _, ids in self.unlabelled]
        alone = len(np.setdiff1d(np.concatenate(strays), np.concatenate(self.images))) if strays else 0
        defined = {
            name: [one[name]["value"] for _, one in self.agreements if one[name]["value"] is not None]
            for name in ("pairwise", "fleiss")
        }
        return {
            "project": project.name,
            "description": project.description,
            "counts": {**self.counts, "workers": len(self.workers), "in_unlabelled_synsets": alone},
            "models": sorted(key for pk, key in models.values_list("pk", "key") if pk in self.workers),
            "unlabelled_synsets": [{"name": name, "images": len(ids)} for name, ids in self.unlabelled],
            **alpha_summary(self.alphas),
            # Synsets ask different questions, so only a lone one's figures are the release's.
            "agreement": lone and lone[1] | {"bought_by_doubt": bought_by_doubt(lone[0])},
            "medians": {name: float(np.median(values)) for name, values in defined.items() if values},
            "methods": [json.loads(recipe) | {"synsets": n} for recipe, n in self.methods.most_common()],
            "instructions": [
                version | {"created": version["created"].date().isoformat()}
                for version in instructions_of(project)
            ],
            "sources": _sources(project),
            # Its CSV gives a second quote to text that looks escaped. Older ones keep their checksums.
            "escapes_quotes": True,
        }


def _sources(project: Project) -> list[dict[str, str]]:
    uploads = Upload.objects.filter(source__project=project, source__state=State.DONE)
    collections = project.collections.filter(source__state=VoteSource.State.LIVE).order_by("pk")
    found = list(uploads.values_list("name", "kind", "sha256", "source__created"))
    found += [(name, "collection", "", day) for name, day in collections.values_list("name", "created")]
    return [
        {"file": name, "kind": kind, "sha256": sha256, "imported": created.date().isoformat()}
        for name, kind, sha256, created in found
    ]


def as_json(release: Release, parts: QuerySet[Part]) -> Iterator[bytes]:
    """The whole card, with a line for each of these synsets."""
    head = {
        "release": release.name,
        "frozen": release.frozen and release.frozen.isoformat(timespec="seconds"),
        "notes": release.notes,
        "csv_sha256": release.csv_sha256,
        "jsonl_sha256": release.jsonl_sha256,
        **release.card,
    }
    yield (json.dumps(head, indent=2).removesuffix("\n}") + ',\n  "synsets": [').encode()
    for number, part in enumerate(in_turn(parts)):
        line = json.dumps({"name": part.name, "key": part.key, "images": part.size, **part.card})
        yield f"{',' if number else ''}\n    {line}".encode()
    yield b"\n  ]\n}\n"
