"""Importing votes: stage them, drop what is already known, and count each synset."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from aggregation import InputError, readers
from aggregation.votes import Ints
from crowdweb.imports import counting, ledger, repeats, saved_mappings
from crowdweb.imports.models import Import
from crowdweb.imports.report import LISTED, Report
from crowdweb.imports.staging import Staging, gathered
from crowdweb.jobs.runner import JobContext
from crowdweb.synsets import bulk
from crowdweb.synsets.models import Arrays, Choice, Image, Synset


@dataclass
class Staged:
    """Votes that are stored and counted, but not yet visible."""

    counts: list[counting.Count] = field(default_factory=list)
    #: The ids of choices that the layout has, chosen or not.
    declared: set[int] = field(default_factory=set)
    confirmed: list[Ints] = field(default_factory=list)
    locations: dict[int, str] = field(default_factory=dict)
    #: Synset id → image id → the id of the choice in the truth column.
    truth: dict[int, dict[int, int]] = field(default_factory=lambda: defaultdict(dict))

    def publish(self, source: Import) -> None:
        Choice.objects.filter(pk__in=bulk.among(self.declared)).update(declared=True)
        source.changes["declared"] = sorted(self.declared)
        if self.confirmed:
            source.confirmed = Arrays.store(source.project_id, {"votes": np.concatenate(self.confirmed)})
        bulk.update(Image, "location", self.locations)
        for count in self.counts:
            count.publish_and_run(source.created_by)


def stage(context: JobContext, source: Import, path: Path, report: Report, share: float) -> Staged:
    """`share` is how much of the job's progress this stands for."""
    staged = Staged()
    read = _read(context, source, path, report, staged, 0.7 * share)
    if not read:
        skipped = f" Skipped: {report.reasons()}." if report.skipped else ""
        raise InputError(f"{source.name}: There are no votes.{skipped}")

    tally: Counter[str] = Counter()
    synsets = list(source.synsets.select_related("project", "snapshot__arrays").order_by("pk"))
    seen_before = set(saved_mappings.same_file(source).values_list("synsets", flat=True))
    for number, synset in enumerate(synsets):
        context.progress(share * (0.7 + 0.3 * number / len(synsets)), f"Counting {synset.name}")
        staged.counts.append(_count(context, source, synset, synset.pk in seen_before, staged, tally))
    known = read - tally["new"] - tally["updated"]
    report.parts["votes"] = {"read": read, "new": tally["new"], "updated": tally["updated"], "known": known}
    report.parts["synsets"] = [_summary(count) for count in staged.counts[:LISTED]]
    report.parts["synset_count"] = len(synsets)
    if not any(count.snapshot for count in staged.counts):
        reasons = ", ".join(dict.fromkeys(reason for count in staged.counts for reason in count.left_out))
        report.notes.insert(0, f"No vote in this file counts ({reasons}), so there is nothing to label.")
    return staged


def _read(
    context: JobContext, source: Import, path: Path, report: Report, staged: Staged, share: float
) -> int:
    staging = Staging(context, source)
    mapping, limits = readers.Mapping.from_dict(source.mapping), readers.Limits.from_environment()
    true_labels: dict[int, set[str]] = defaultdict(set)
    files = report.parts["files"] = []
    read = 0
    for reading in readers.open_votes(path, mapping, name=source.name, limits=limits, on_skip=report.skip):
        question = saved_mappings.question_of(reading.mapping.to_dict())
        default = mapping.synset or saved_mappings.default_synset(
            source, len(files), reading.default_synset, question
        )
        names: set[str] = set()
        for batch in gathered(reading.batches()):
            staging.add(batch, default)
            names.update(batch.synset)
            if batch.truth:
                _note_truth(staging, batch, default, true_labels, staged)
            read += len(batch)
            context.progress(share * batch.progress, f"Read {read:,} votes")
        if reading.choices:
            with context.atomic():
                for synset in (staging.synset(name or default) for name in names):
                    staged.declared |= {staging.choice(synset.pk, label).pk for label in reading.choices}
        key = staging.synsets[default].key if default in staging.synsets else ""
        described = {"name": reading.name, "format": reading.format, "layout": reading.layout}
        files.append(described | {"question": question, "synset": key})
        report.notes += (
            saved_mappings.joining(source, reading.name, default) if "" in names else []
        ) + reading.notes
    staged.locations = staging.locations
    return read


def _note_truth(
    staging: Staging, batch: readers.Batch, default: str, seen: dict[int, set[str]], staged: Staged
) -> None:
    images = staging.image_ids([image for _, image in batch.truth])
    limit = readers.Limits.from_environment().choices
    with staging.context.atomic():
        for ((name, _), label), image in zip(batch.truth.items(), images, strict=True):
            synset = staging.synset(name or default).pk
            seen[synset].add(label)
            if len(seen[synset]) > limit:
                raise InputError(
                    f"{staging.source.name}: The truth column has more than {limit:,} different labels, which is "
                    'the limit of choices. Name another column, or none ("truth": "").'
                )
            staged.truth[synset][image] = staging.choice(synset, label).pk


def _count(
    context: JobContext, source: Import, synset: Synset, same_file: bool, staged: Staged, tally: Counter[str]
) -> counting.Count:
    rows, identity = ledger.load(synset, ledger.live_imports(synset) | {source.pk})
    known, twins = repeats.already_known(rows, identity, source.pk, same_file)
    if known.any():
        ledger.delete(context, rows["id"][known])
        rows, identity = rows[~known], identity[~known]
        staged.confirmed.append(twins)
    tally.update(repeats.news(identity, rows["source"] == source.pk))
    rules = counting.Rules.of(synset)
    for choice in rules.choices:
        choice.declared |= choice.pk in staged.declared
    return counting.count(synset, rules, rows, identity)


def _summary(count: counting.Count) -> dict[str, object]:
    sizes = {f"{noun}s": getattr(count.snapshot, f"{noun}_count", 0) for noun in ("vote", "image", "worker")}
    return {"id": count.synset.pk, "name": count.synset.name, **sizes, "not_counted": count.left_out}
