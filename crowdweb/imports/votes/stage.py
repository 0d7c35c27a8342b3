"""Importing votes: stage them, drop what is already known, and count each synset."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from aggregation import InputError, readers
from aggregation.readers.aliases import Work, rename_workers
from aggregation.readers.contract import quoted
from aggregation.votes import Ints
from crowdweb.core.jobs.runner import JobContext
from crowdweb.core.templatetags.pages import counted
from crowdweb.imports import opening, saved_mappings
from crowdweb.imports.models import Import, Kind, Upload
from crowdweb.imports.questions import about, ask_with, option, tile
from crowdweb.imports.report import LISTED, Report
from crowdweb.imports.tables import metadata
from crowdweb.imports.votes.destinations import Destination, Destinations
from crowdweb.synsets import bulk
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
    #: Synset id → image id → the id of the choice in the truth column.
    truth: dict[int, dict[int, int]] = field(default_factory=lambda: defaultdict(dict))
    #: The ids of the synsets whose truth column is to train.
    trains: set[int] = field(default_factory=set)

    def save(self, source: Import) -> None:
        Choice.objects.filter(pk__in=bulk.among(self.declared)).update(declared=True)
        source.changes["declared"] = sorted(self.declared)
        bulk.update(Image, "location", self.locations)


def stage(
    context: JobContext,
    source: Import,
    found: Sequence[opening.Opened],
    destinations: Destinations,
    report: Report,
    share: float,
) -> Staged:
    """`share` is how much of the job's progress this stands for."""
    staged = Staged()
    read = _read(context, source, found, destinations, report, staged, 0.7 * share)
    if not read:
        raise none_read(source.name, report)

    tally: Counter[str] = Counter()
    synsets = list(source.synsets.select_related("project", "snapshot__arrays").order_by("pk"))
    twins = [saved_mappings.same_file(file.upload) for file in opening.of_kind(found, Kind.VOTES)]
    seen_before = set.intersection(*(set(own.values_list("source__synsets", flat=True)) for own in twins))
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


def none_read(name: str, report: Report) -> InputError:
    skipped = f" Skipped: {report.reasons()}." if report.skipped else ""
    return InputError(f"{name}: There are no votes.{skipped}")


def describe_file(reading: readers.Reading, synset_key: str) -> dict[str, object]:
    """`synset_key` is where its votes went that name no synset."""
    question = saved_mappings.question_of(reading.mapping.to_dict())
    described = {"name": reading.name, "format": reading.format, "layout": reading.layout}
    return described | {"question": question, "synset": synset_key, "called": reading.called}


def check_addresses(upload: Upload, staging: Staging) -> None:
    """Ask where a file gives images another address than they have. They keep the first."""
    moved, staging.moved = staging.moved, {}
    if moved and upload.mapping.get("on_clash") != "share":
        key, (old, new) = next(iter(moved.items()))
        stored = (tile(key, Image(key=key, location=old).remote_url) for key, (old, _) in moved.items())
        raise ask_with(
            upload.name,
            f"It gives {counted(len(moved), 'image')} another address: {quoted(key)} is at {quoted(old)}, and here at "
            f"{quoted(new)}. If these are different images, their votes need a synset of their own.",
            "on_clash",
            [option("The same images", "They keep these addresses:", stored, on_clash="share")],
            heading="Are they the same images?",
            tiles=(tile(key, Image(key=key, location=new).remote_url) for key, (_, new) in moved.items()),
        )


def _read(
    context: JobContext,
    source: Import,
    found: Sequence[opening.Opened],
    destinations: Destinations,
    report: Report,
    staged: Staged,
    share: float,
) -> int:
    staging = Staging(source.vote_source, context.turn)
    uploads = [file.upload for file in opening.of_kind(found, Kind.VOTES)]
    true_labels: dict[int, set[str]] = defaultdict(set)
    #: By synset, the workers' names by their work.
    known: dict[str, dict[Work, str]] = defaultdict(dict)
    read = 0
    for upload in uploads:
        upload.found = {"files": []}
    for upload, number, reading in opening.readings(found, report.skip):
        goal, home = Destination(reading.default_synset), None
        names: set[str] = set()
        aliases: dict[str, str] = {}
        work: dict[Work, str] = {}
        with about(upload):
            for batch in gathered(reading.batches()):
                if home is None:
                    goal, home = destinations.settle(upload, number, reading, batch)
                    known[goal.name] |= goal.known
                    with context.atomic():
                        home.begin(staging, source)
                if reading.numbers_work:
                    own = rename_workers(batch, known[goal.name], aliases)
                    work |= (
                        zip(own, batch.worker, strict=True)
                        if len(found) > 1 or reading.name != upload.name
                        else ()
                    )
                staging.add(batch, goal.name)
                home.image_set = staging.image_set_id
                names.update(batch.synset)
                if batch.truth:
                    _note_truth(upload, staging, batch, goal.name, true_labels, staged)
                read += len(batch)
                context.progress(
                    share * (uploads.index(upload) + batch.progress) / len(uploads), f"Read {read:,} votes"
                )
            check_addresses(upload, staging)
        known[goal.name] |= work
        metadata.stage_beside_votes(context, source, reading, staging, goal.name, report)
        if reading.choices:
            with context.atomic():
                for synset in (staging.synset(name or goal.name) for name in names):
                    staged.declared |= {
                        staging.choice_id(synset.pk, label): True for label in reading.choices
                    }
        key = staging.synsets[goal.name].key if goal.name in staging.synsets else ""
        upload.found["files"].append(describe_file(reading, key))
        report.notes += goal.notes + reading.notes
    report.parts["files"] = [file for upload in uploads for file in upload.found["files"]]
    staged.locations = staging.locations
    with context.atomic():
        source.synsets.add(*staging.synsets.values())
    return read


def _note_truth(
    upload: Upload,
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
            if upload.mapping.get("truth_use") == "train":
                staged.trains.add(synset)
            if len(seen[synset]) > limit:
                raise InputError(
                    f"{upload.name}: The truth column has more than {limit:,} different labels, which is "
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
