"""All the true and expert labels that one import brings: in tables of their own, and beside its votes."""

from collections.abc import Sequence
from contextlib import nullcontext

from aggregation import InputError
from aggregation.readers.contract import quoted
from crowdweb.imports.models import Import, Kind
from crowdweb.imports.opening import Opened, of_kind
from crowdweb.imports.questions import about
from crowdweb.imports.report import LISTED, Report
from crowdweb.imports.tables import labels, truth
from crowdweb.imports.votes.stage import Staged
from crowdweb.synsets.models import Image, Synset


class LabelTables:
    def __init__(self, found: Sequence[Opened], staged: Staged, report: Report) -> None:
        self.staged, self.report = staged, report
        self.rows = {}
        for file in of_kind(found, Kind.LABELS, Kind.TRUTH):
            with about(file.upload):
                self.rows[file.upload] = labels.read(file.upload, file.path)
        #: A synset, and whether the labels train → image id → answer.
        self.answers: dict[tuple[Synset, bool], dict[int, int]] = {}
        # Labels that come with their votes find their images only once those show.
        if self.rows and not staged.counts:
            self._resolve([])
            synsets = list(dict.fromkeys(synset for synset, _ in self.answers))
            report.parts["synsets"] = [{"id": synset.pk, "name": synset.name} for synset in synsets[:LISTED]]
            report.parts["synset_count"] = len(synsets)

    def _resolve(self, beside: list[str]) -> None:
        for upload, rows in self.rows.items():
            with about(upload):
                for synset, given in labels.resolve(upload, rows, self.report.skip, beside).items():
                    earlier = self.answers.setdefault((synset, upload.kind == Kind.LABELS), {})
                    if other := [pk for pk in given if earlier.setdefault(pk, given[pk]) != given[pk]]:
                        key = quoted(Image.objects.get(pk=other[0]).key)
                        raise InputError(
                            f"{upload.name}: Another of these files gives the image {key} another label."
                        )

    def record(self, source: Import) -> list[Synset]:
        """Inside the import's last transaction. Gives the synsets whose expert labels changed."""
        voted = {count.synset.pk: count.synset for count in self.staged.counts}
        if voted and self.rows:
            self._resolve([synset.key for synset in voted.values()])
            self.report.save_skipped(nullcontext, source)
        for pk, given in self.staged.truth.items():
            use = voted[pk], pk in self.staged.trains
            self.answers[use] = given | self.answers.get(use, {})
        return _record(source, self.answers, self.report) if self.answers else []


def _record(
    source: Import, answers: dict[tuple[Synset, bool], dict[int, int]], report: Report
) -> list[Synset]:
    revisions = {id(synset): (synset, synset.revision) for synset, _ in answers}
    new = sum(truth.record(source, synset, found, trains) for (synset, trains), found in answers.items())
    read, trains = sum(map(len, answers.values())), any(trains for _, trains in answers)
    report.parts["labels"] = {"read": read, "new": new, "known": read - new, "trains": trains}
    for (synset, _), found in answers.items():
        offered = synset.snapshot.choice_index if synset.snapshot else {}
        if not synset.has_tags and (
            strange := {one for one in found.values() if one > 0 and one not in offered}
        ):
            names = ", ".join(
                sorted(synset.choices.filter(pk__in=strange).values_list("name", flat=True))[:10]
            )
            report.notes.append(
                f"These true labels are not choices of {synset.name}, and go unused: {names}."
            )
    return [synset for synset, revision in revisions.values() if synset.revision != revision]
