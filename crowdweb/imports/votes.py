"""Importing votes: stage them, drop what is already known, and count each synset."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from aggregation import InputError, readers
from aggregation.readers.aliases import rename_workers
from aggregation.votes import Ints
from crowdweb.imports import destinations, saved_mappings
from crowdweb.imports.models import Import
from crowdweb.imports.report import LISTED, Report
from crowdweb.jobs.runner import JobContext
from crowdweb.synsets import bulk, images
from crowdweb.synsets.models import Choice, Image, Snapshot, Synset
from crowdweb.votes import counting, ledger, repeats
from crowdweb.votes.staging import Staging, gathered


@dataclass
class Staged:
    """Votes that are stored and counted, but not yet visible."""

    counts: list[counting.Count] = field(default_factory=list)
    #: True by the id of each choice that the layout has, chosen or not.
    declared: dict[int, bool] = field(default_factory=dict)
    confirmed: list[Ints] = field(default_factory=list)
    locations: dict[int, str] = field(default_factory=dict)
    own_addresses: dict[int, dict[int, dict[str, str]]] = field(default_factory=dict)
    #: Synset id → image id → the id of the choice in the truth column.
    truth: dict[int, dict[int, int]] = field(default_factory=lambda: defaultdict(dict))

    def save(self, source: Import) -> None:
        Choice.objects.filter(pk__in=bulk.among(self.declared)).update(declared=True)
        source.changes["declared"] = sorted(self.declared)
        bulk.update(Image, "location", self.locations)
        for synset_id, values in self.own_addresses.items():
            images.save(synset_id, values)


def stage(context: JobContext, source: Import, path: Path, report: Report, share: float) -> Staged:
    """`share` is how much of the job's progress this stands for."""
    staged = Staged()
    read = _read(context, source, path, report, staged, 0.7 * share)
    if not read:
        raise none_read(source, report)

    tally: Counter[str] = Counter()
    synsets = list(source.synsets.select_related("project", "snapshot__arrays").order_by("pk"))
    seen_before = set(saved_mappings.same_file(source).values_list("synsets", flat=True))
    for number, synset in enumerate(synsets):
        context.progress(share * (0.7 + 0.3 * number / len(synsets)), f"Counting {synset.name}")
        staged.counts.append(_count(context, source, synset, synset.pk in seen_before, staged, tally))
    known = read - tally["new"] - tally["updated"]
    report.parts["votes"] = {"read": read, "new": tally["new"], "updated": tally["updated"], "known": known}
    report.parts["synsets"] = [
        summary(count.synset, count.snapshot, count.left_out) for count in staged.counts[:LISTED]
    ]
    report.parts["synset_count"] = len(synsets)
    if not any(count.snapshot and count.snapshot.vote_count for count in staged.counts):
        reasons = ", ".join(dict.fromkeys(reason for count in staged.counts for reason in count.left_out))
        report.notes.insert(0, f"No vote in this file counts ({reasons}), so there is nothing to label.")
    return staged


def none_read(source: Import, report: Report) -> InputError:
    skipped = f" Skipped: {report.reasons()}." if report.skipped else ""
    return InputError(f"{source.name}: There are no votes.{skipped}")


def describe_file(reading: readers.Reading, synset_key: str) -> dict[str, object]:
    """`synset_key` is where its votes went that name no synset."""
    question = saved_mappings.question_of(reading.mapping.to_dict())
    described = {"name": reading.name, "format": reading.format, "layout": reading.layout}
    return described | {"question": question, "synset": synset_key, "called": reading.called}


def _read(
    context: JobContext, source: Import, path: Path, report: Report, staged: Staged, share: float
) -> int:
    staging = Staging(source.vote_source, context.turn)
    mapping, limits = readers.Mapping.from_dict(source.mapping), readers.Limits.from_environment()
    true_labels: dict[int, set[str]] = defaultdict(set)
    files = report.parts["files"] = []
    read = 0
    for reading in readers.open_votes(path, mapping, name=source.name, limits=limits, on_skip=report.skip):
        found = destinations.Destination(reading.default_synset)
        names: set[str] = set()
        aliases: dict[str, str] = {}
        for batch in gathered(reading.batches()):
            if not names:
                found = destinations.settle(
                    source, len(files), reading, batch, context.job.arguments.get("asks", False)
                )
            if found.known:
                rename_workers(batch, found.known, aliases)
            staging.add(batch, found.name)
            names.update(batch.synset)
            if batch.truth:
                _note_truth(source, staging, batch, found.name, true_labels, staged)
            read += len(batch)
            context.progress(share * batch.progress, f"Read {read:,} votes")
        if reading.choices:
            with context.atomic():
                for synset in (staging.synset(name or found.name) for name in names):
                    staged.declared |= {
                        staging.choice_id(synset.pk, label): True for label in reading.choices
                    }
        key = staging.synsets[found.name].key if found.name in staging.synsets else ""
        files.append(describe_file(reading, key))
        report.notes += found.warnings + found.notes + reading.notes
    staged.locations, staged.own_addresses = staging.locations, staging.own_addresses()
    with context.atomic():
        source.synsets.add(*staging.synsets.values())
    return read


def _note_truth(
    source: Import,
    staging: Staging,
    batch: readers.Batch,
    default: str,
    seen: dict[int, set[str]],
    staged: Staged,
) -> None:
    limit = readers.Limits.from_environment().choices
    with staging.atomic():
        for (name, key), label in batch.truth.items():
            synset = staging.synset(name or default).pk
            seen[synset].add(label)
            if len(seen[synset]) > limit:
                raise InputError(
                    f"{source.name}: The truth column has more than {limit:,} different labels, which is "
                    'the limit of choices. Name another column, or none ("truth": "").'
                )
            staged.truth[synset][staging.image_id(synset, key)] = staging.choice_id(synset, label)


def _count(
    context: JobContext, source: Import, synset: Synset, same_file: bool, staged: Staged, tally: Counter[str]
) -> counting.Count:
    own = source.vote_source
    rules = counting.Rules.of(synset, counting.Assumed(joining=own.pk, declared=staged.declared))
    rows, identity = counting.load(synset, rules)
    known, twins = repeats.already_known(rows, identity, own.pk, same_file)
    if known.any():
        ledger.delete(context, rows["id"][known])
        rows, identity = rows[~known], identity[~known]
        staged.confirmed.append(twins)
    tally.update(repeats.news(identity, rows["source"] == own.pk))
    return counting.count(synset, rules, rows, identity)


def summary(synset: Synset, snapshot: Snapshot | None, left_out: dict[str, int]) -> dict[str, object]:
    sizes = {f"{noun}s": getattr(snapshot, f"{noun}_count", 0) for noun in ("vote", "image", "worker")}
    return {"id": synset.pk, "name": synset.name, **sizes, "not_counted": left_out}
