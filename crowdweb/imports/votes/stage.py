"""The votes' part of an import's job: store them, drop what is already known, and count each synset."""

from collections import Counter, defaultdict

from aggregation import InputError, readers
from aggregation.readers import quoted
from aggregation.votes import Ints
from crowdweb.core.templatetags.pages import counted
from crowdweb.imports import saved_mappings
from crowdweb.imports.models import Kind, Upload
from crowdweb.imports.pictures.targets import Candidate
from crowdweb.imports.questions import ask_with, same_images, tile_of
from crowdweb.imports.report import LISTED
from crowdweb.imports.tables import metadata
from crowdweb.imports.votes.destinations import Destination, Destinations
from crowdweb.imports.work import Work
from crowdweb.synsets import bulk
from crowdweb.synsets.models import Choice, Image, Snapshot, Synset
from crowdweb.votes import counting, ledger, repeats, sources
from crowdweb.votes.staging import Staging, gathered


class StagedVotes:
    def __init__(self, work: Work) -> None:
        self.work, self.destinations = work, Destinations(work.files)
        self.staging = Staging(work.source.vote_source, work.context.turn)
        #: Synset id → image id → the id of the choice in the truth column.
        self.truth: dict[int, dict[int, int]] = defaultdict(dict)
        #: The ids of the synsets whose truth column is to train.
        self.trains: set[int] = set()
        #: The ids of the choices that the layout has, chosen or not.
        self._declared: set[int] = set()
        #: The ids of earlier votes that it holds too.
        self._confirmed: list[Ints] = []
        self._true_labels: dict[int, set[str]] = defaultdict(set)
        #: By synset, the workers' names by their work.
        self._workers: dict[str, dict[readers.Work, str]] = defaultdict(dict)
        self._tally = Counter(read=0, new=0, updated=0)

    def stage(self, share: float) -> None:
        """Fills `work.counts`. `share` is how much of the job's progress this stands for."""
        work, report, tally = self.work, self.work.report, self._tally
        if work.context.job.arguments.get("recall"):
            report.notes += saved_mappings.recall(work.files)
        report.notes += self.destinations.inherit_renames()
        uploads = [file.upload for file in work.files.holding(Kind.VOTES)]
        for upload in uploads:
            upload.found = {"files": []}
        step = 0.7 * share / len(uploads)
        for upload, number, reading in work.files.readings(report.skip):
            self._read(upload, number, reading, step * uploads.index(upload), step)
        if not tally["read"]:
            raise report.no_votes(work.source.name)
        report.parts["files"] = [file for upload in uploads for file in upload.found["files"]]
        with work.context.atomic():
            work.source.synsets.add(*self.staging.synsets.values())

        synsets = list(work.source.synsets.select_related("project", "snapshot__arrays").order_by("pk"))
        twins = map(saved_mappings.same_file, uploads)
        seen_before = set.intersection(*(set(own.values_list("source__synsets", flat=True)) for own in twins))
        for number, synset in enumerate(synsets):
            work.context.progress(share * (0.7 + 0.3 * number / len(synsets)), f"Counting {synset.name}")
            work.counts.append(self._count(synset, synset.pk in seen_before))
        report.parts["votes"] = {**tally, "known": tally["read"] - tally["new"] - tally["updated"]}
        report.parts["synsets"] = [summary(c.synset, c.snapshot, c.left_out) for c in work.counts[:LISTED]]
        report.parts["synset_count"] = len(synsets)
        if not any(count.snapshot and count.snapshot.vote_count for count in work.counts):
            reasons = ", ".join(dict.fromkeys(reason for count in work.counts for reason in count.left_out))
            report.notes.insert(0, f"No vote in this file counts ({reasons}), so there is nothing to label.")

    def save(self) -> None:
        """Inside the import's last transaction."""
        sources.go_live(self.staging.source, self._confirmed)
        Choice.objects.filter(pk__in=bulk.among(self._declared)).update(declared=True)
        self.work.source.changes["declared"] = sorted(self._declared)
        bulk.update(Image, "location", self.staging.locations)
        for home in self.destinations.homes.chosen:
            home.end()

    def _read(self, upload: Upload, number: int, reading: readers.Reading, start: float, step: float) -> None:
        """The upload's `number`th table. The upload takes the job's progress from `start` by one `step`."""
        context, staging = self.work.context, self.staging
        goal, home = Destination(reading.default_synset), None
        is_alone = len(self.work.files.uploads) == 1 and reading.name == upload.name
        names: set[str] = set()
        renamed: dict[str, str] = {}
        workers: dict[readers.Work, str] = {}
        for batch in gathered(reading.batches()):
            if home is None:
                goal, home = self.destinations.settle(upload, number, reading, batch)
                self._workers[goal.name] |= goal.known
                with context.atomic():
                    home.begin(staging, self.work.source)
            if reading.numbers_work:
                tasks = readers.rename_workers(batch, self._workers[goal.name], renamed)
                workers.update(() if is_alone else zip(tasks, batch.worker, strict=True))
            staging.add(batch, goal.name)
            home.image_set = staging.image_set_id
            names.update(batch.synset)
            if batch.truth:
                self._note_truth(upload, batch, goal.name)
            self._tally["read"] += len(batch)
            context.progress(start + step * batch.progress, f"Read {self._tally['read']:,} votes")
        check_addresses(upload, staging)
        self._workers[goal.name] |= workers
        metadata.stage_beside_votes(self.work, reading, staging, goal.name)
        if reading.choices:
            with context.atomic():
                for synset in (staging.synset(name or goal.name) for name in names):
                    self._declared.update(staging.choice_id(synset.pk, label) for label in reading.choices)
        key = staging.synsets[goal.name].key if goal.name in staging.synsets else ""
        upload.found["files"].append(describe_file(reading, key))
        self.work.report.notes += goal.notes + reading.notes

    def _note_truth(self, upload: Upload, batch: readers.Batch, default: str) -> None:
        limit, staging = readers.Limits.from_environment().choices, self.staging
        with staging.atomic():
            for (name, key), label in batch.truth.items():
                synset = staging.synset(name or default).pk
                self._true_labels[synset].add(label)
                if upload.mapping.get("truth_use") == "train":
                    self.trains.add(synset)
                if len(self._true_labels[synset]) > limit:
                    raise InputError(
                        f"{upload.name}: The truth column has more than {limit:,} different labels, which is "
                        'the limit of choices. Name another column, or none ("truth": "").'
                    )
                self.truth[synset][staging.image_id(synset, key)] = staging.choice_id(synset, label)

    def _count(self, synset: Synset, same_file: bool) -> counting.Count:
        own = self.staging.source.pk
        rules = counting.Rules.of(synset, counting.Assumed(joining=own, declared=self._declared))
        rows, identity = counting.load(synset, rules)
        known, twins = repeats.already_known(rows, identity, own, same_file)
        if known.any():
            for chunk in ledger.chunks(rows["id"][known]):
                with self.work.context.turn():
                    chunk.delete()
            rows, identity = rows[~known], identity[~known]
            self._confirmed.append(twins)
        self._tally.update(repeats.news(identity, rows["source"] == own))
        return counting.count(synset, rules, rows, identity)


def describe_file(reading: readers.Reading, synset_key: str) -> dict[str, object]:
    """`synset_key` is where its votes went that name no synset."""
    how = {
        "format": reading.format,
        "layout": reading.layout,
        "question": saved_mappings.question_of(reading),
    }
    return {"name": reading.name, **how, "synset": synset_key, "called": reading.called}


def check_addresses(upload: Upload, staging: Staging) -> None:
    """Ask where a file gives images another address than they have. They keep the first."""
    moved, staging.moved = staging.moved, {}
    if moved and upload.mapping.get("on_clash") != "share":
        key, (old, new) = next(iter(moved.items()))
        problem = (
            f"It gives {counted(len(moved), 'image')} another address: {quoted(key)} is at {quoted(old)}, and here at "
            f"{quoted(new)}. If these are different images, their votes need a synset of their own."
        )
        stored = (tile_of(Candidate(0, key, old)) for key, (old, _) in moved.items())
        given = (tile_of(Candidate(0, key, new)) for key, (_, new) in moved.items())
        raise ask_with(upload.name, problem, [same_images("They keep these addresses:", stored)], tiles=given)


def summary(synset: Synset, snapshot: Snapshot | None, left_out: dict[str, int]) -> dict[str, object]:
    sizes = {f"{noun}s": getattr(snapshot, f"{noun}_count", 0) for noun in ("vote", "image", "worker")}
    return {"id": synset.pk, "name": synset.name, **sizes, "not_counted": left_out}
