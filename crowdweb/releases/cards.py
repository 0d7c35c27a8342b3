"""The data card: where a release's labels came from, and how far they can be trusted."""

import json
from collections import Counter
from collections.abc import Iterator
from operator import itemgetter
from typing import Any

import numpy as np

from aggregation import __version__
from crowdweb.audits import reports
from crowdweb.audits.models import Audit
from crowdweb.imports.models import State
from crowdweb.projects.models import Project
from crowdweb.releases.models import Part, Release
from crowdweb.releases.sheets import in_turn
from crowdweb.runs.labels import SOURCES, FinalLabels
from crowdweb.synsets.models.arrays import Table

_COUNTS = ("votes", "pictures", "tie", "ambiguous", "disputed", *(f"by_{source}" for source in SOURCES))


def of_synset(final: FinalLabels, rows: Table) -> dict[str, Any]:
    """`rows` is the part's array `labels`."""
    synset, snapshot, run = final.synset, final.snapshot, final.run
    per_choice = np.bincount(rows["label"], minlength=len(snapshot.choices)).tolist()
    return {
        "wnid": synset.wnid,
        "definition": synset.definition,
        "method": run.method if run else "majority",
        "parameters": run.parameters if run else {},
        "library_version": run.library_version if run else __version__,
        "stale": bool(run and run.revision != synset.revision),
        "votes": snapshot.vote_count,
        "workers": snapshot.worker_count,
        "excluded_workers": synset.exclusions.count(),
        "labels": [
            {"label": name, "images": count}
            for name, count in zip(snapshot.choice_names, per_choice, strict=True)
        ],
        "pictures": int(np.count_nonzero(rows["picture"])),
        **{flag: int(rows[flag].sum()) for flag in ("tie", "ambiguous", "disputed")},
        **{f"by_{source}": int((rows["source"] == i).sum()) for i, source in enumerate(SOURCES)},
        "audits": _audits(final),
    }


def _audits(final: FinalLabels) -> list[dict[str, Any]]:
    """All of them, so that none is cherry-picked. The most telling comes first."""
    found = [
        report | {"of_released_run": final.run is not None and report["run"] == final.run.pk}
        for report in reports.summaries(list(Audit.objects.whole().filter(synset=final.synset)))
    ]
    found.sort(key=itemgetter("complete", "of_released_run", "id"), reverse=True)
    return found


def shown_audit(part: Part) -> dict[str, Any] | None:
    """The most telling audit of the run that was released, with the right figures if its own are `superseded`."""
    audit = next((audit for audit in part.card["audits"] if audit["of_released_run"]), None)
    right = audit and reports.superseded(audit)
    return audit | right | {"superseded": audit["sentence"]} if audit and right else audit


def superseded_audits(release: Release) -> list[dict[str, Any]]:
    """The right figures for each audit whose frozen ones are wrong. The card itself never changes."""
    return [
        {"synset": part.name, "synset_key": part.key, "audit": audit["id"], "run": audit["run"]}
        | {"frozen_verdict": audit["verdict"], "frozen_sentence": audit["sentence"], **right}
        for part in in_turn(release.parts.filter(card__audits__0__has_key="id"))
        for audit in part.card["audits"]
        if (right := reports.superseded(audit))
    ]


class Totals:
    """Adds the synsets' cards up to the release's."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.methods: Counter[str] = Counter()

    def add(self, part: Part) -> None:
        card = part.card
        self.counts.update({name: card[name] for name in _COUNTS})
        audited = any(audit["complete"] and audit["of_released_run"] for audit in card["audits"])
        self.counts.update(synsets=1, labels=part.size, stale=int(card["stale"]), audited=int(audited))
        recipe = {name: card[name] for name in ("method", "parameters", "library_version")}
        self.methods[json.dumps(recipe, sort_keys=True)] += 1

    def card(self, project: Project) -> dict[str, Any]:
        imports = project.imports.filter(state=State.DONE).order_by("pk")
        return {
            "project": project.name,
            "description": project.description,
            "counts": dict(self.counts),
            "methods": [json.loads(recipe) | {"synsets": n} for recipe, n in self.methods.most_common()],
            "sources": [
                {"file": name, "kind": kind, "sha256": sha256, "imported": created.date().isoformat()}
                for name, kind, sha256, created in imports.values_list("name", "kind", "sha256", "created")
            ],
        }


def as_json(release: Release, parts: Any) -> Iterator[bytes]:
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
