"""An import's true and expert labels, in tables of their own or beside its votes, matched to images and choices."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

from aggregation import InputError, readers
from aggregation.choices import fold
from aggregation.readers import AUTOMATIC, Label, ask, of_cell, quoted
from aggregation.tags import ticked_in
from crowdweb.experts.answers import answers_by_name
from crowdweb.imports import saved_mappings
from crowdweb.imports.files import Opened
from crowdweb.imports.models import Kind, Upload
from crowdweb.imports.report import LISTED, ROWS
from crowdweb.imports.tables import truth
from crowdweb.imports.tables.truth import MARKS
from crowdweb.imports.votes.stage import StagedVotes
from crowdweb.imports.work import Work
from crowdweb.synsets import bulk, images
from crowdweb.synsets.models import Image, Synset
from crowdweb.synsets.tags.answers import Tags, choice_ids

_NO_SYNSET = "It does not say which synset it is for."


def look(file: Opened, beside: list[str] | None) -> dict[str, Any]:
    """For the preview. `beside` names the synsets whose votes come with it, whose images are not there yet."""
    upload, rows = file.upload, _read(file)
    found = {"true_labels": len(rows), "rows": [(row.synset, row.image, row.label) for row in rows[:ROWS]]}
    if beside is not None:
        if len(beside) > 1 and not (upload.mapping.get("synset") or any(row.synset for row in rows)):
            raise ask(upload.name, _NO_SYNSET, "synset", beside)
        return found
    skipped: Counter[str] = Counter()
    answers = _resolve(upload, rows, lambda skip: skipped.update([skip.reason]))
    found |= {"synsets": [synset.name for synset in answers][:LISTED], "synset_count": len(answers)}
    return found | {"true_labels": sum(map(len, answers.values())), "skipped": dict(skipped)}


class StagedLabels:
    def __init__(self, work: Work) -> None:
        self.work = work
        self.rows = {file.upload: _read(file) for file in work.files.each(Kind.LABELS, Kind.TRUTH)}
        #: A synset, and whether the labels train → image id → answer.
        self.answers: dict[tuple[Synset, bool], dict[int, int]] = {}
        # Labels that come with their votes find their images only once those show.
        if self.rows and not work.counts:
            self._match([])
            work.report.list_synsets(list(dict.fromkeys(synset for synset, _ in self.answers)))

    def _match(self, beside: list[str]) -> None:
        for upload, rows in self.rows.items():
            self.work.files.current = upload
            for synset, given in _resolve(upload, rows, self.work.report.skip, beside).items():
                earlier = self.answers.setdefault((synset, upload.kind == Kind.LABELS), {})
                if other := [pk for pk in given if earlier.setdefault(pk, given[pk]) != given[pk]]:
                    image = f"the image {quoted(Image.objects.get(pk=other[0]).key)}"
                    raise InputError(f"{upload.name}: Another of these files gives {image} another label.")

    def save(self, votes: StagedVotes) -> list[Synset]:
        """Inside the import's last transaction. Gives the synsets whose expert labels changed."""
        source, report, answers = self.work.source, self.work.report, self.answers
        voted = {count.synset.pk: count.synset for count in self.work.counts}
        if voted and self.rows:
            self._match([synset.key for synset in voted.values()])
            report.save_skipped(nullcontext, source)
        for pk, given in votes.truth.items():
            use = voted[pk], pk in votes.trains
            answers[use] = given | answers.get(use, {})
        revisions, new = [(synset, synset.revision) for synset, _ in answers], 0
        for (synset, trains), given in answers.items():
            new += truth.record(source, synset, given, trains)
            offered = synset.snapshot.choice_index if synset.snapshot else {}
            strange = {pk for pk in given.values() if pk > 0 and pk not in offered}
            if strange and not synset.has_tags:
                names = ", ".join(sorted(map(str, synset.choices.filter(pk__in=strange)))[:10])
                unused = f"These true labels are not choices of {synset.name}, and go unused"
                report.notes.append(f"{unused}: {names}.")
        if answers:
            read, trains = sum(map(len, answers.values())), any(trains for _, trains in answers)
            report.parts["labels"] = {"read": read, "new": new, "known": read - new, "trains": trains}
        return [synset for synset, revision in revisions if synset.revision != revision]


def _read(file: Opened) -> list[Label]:
    if not (labels := readers.read_labels(file.path, file.upload.name, mapping=file.mapping)):
        raise InputError(f"{file.upload.name}: There are no labels.")
    return labels


def _resolve(
    upload: Upload, labels: list[Label], on_skip: readers.OnSkip, beside: Sequence[str] = ()
) -> dict[Synset, dict[int, int]]:
    """Synset → image id → answer, as `truth.record` takes them. `beside` names the synsets whose votes came with it."""
    synsets = list(upload.project.synsets.visible().order_by("-pk"))
    if not synsets:
        raise InputError(f"{upload.name}: This project has no votes yet. Import those first.")
    named = _former_names(upload, synsets)
    # A name is a tag's only if no other synset has it.
    tags_first = sorted(synsets, key=lambda synset: not synset.question_id)
    for field in ("wnid", "name", "key"):
        named |= {text: synset for synset in tags_first if (text := getattr(synset, field))}
    wanted = upload.mapping.get("synset", "")
    likely = beside or [synset.key for synset in synsets if not synset.question_id]
    if not wanted and len(likely) == 1 and not any(label.synset for label in labels):
        wanted = likely[0]
    own = {wanted} if wanted else {label.synset for label in labels}
    if len(own) == 1 and (name := own.pop()) not in named:
        problem = f"There is no synset {quoted(name)}." if name else _NO_SYNSET
        raise ask(upload.name, problem, "synset", [synset.name for synset in reversed(synsets)])

    groups: dict[Synset, list[Label]] = defaultdict(list)
    for label in labels:
        if synset := named.get(wanted or label.synset):
            groups[synset].append(label)
        else:
            on_skip(readers.Skip(upload.name, label.row, "no such synset", label.image, answer=label.label))
    found = {synset: _answers(upload, synset, group, on_skip) for synset, group in groups.items()}
    if not any(found.values()):
        place = f" in {quoted(labels[0].synset)}" if labels[0].synset and not wanted else ""
        first = quoted(labels[0].image) + place
        raise InputError(f"{upload.name}: None of its images has votes here. The first is {first}.")
    return {synset: answers for synset, answers in found.items() if answers}


def _former_names(upload: Upload, synsets: list[Synset]) -> dict[str, Synset]:
    """What files called their synsets, where the votes were given another name on their way in."""
    by_key = {synset.key: synset for synset in synsets}
    renamed = saved_mappings.earlier(upload).filter(mapping__has_key="synset").reverse()
    return {
        name: by_key[file["synset"]]
        for found in renamed.values_list("found", flat=True)
        for file in found.get("files", [])
        for name in file.get("called", [])
        if file["synset"] in by_key
    }


def _answers(upload: Upload, synset: Synset, labels: list[Label], on_skip: readers.OnSkip) -> dict[int, int]:
    offered = synset.current.choice_index
    codes = {choice.answer: choice.pk for choice in synset.choices.filter(pk__in=bulk.among(offered))}
    codes |= {name: a.choice_id or MARKS[a.mark] for name, a in answers_by_name(synset).items()}
    # The table may call the choices as the votes' file did, before its answers were renamed.
    renames = {fold(answer): name for answer, name in saved_mappings.renames_of(upload, synset).items()}
    renames = {answer: name for answer, name in renames.items() if answer not in codes}
    renames |= {fold(answer): name for answer, name in upload.mapping.get("answers", {}).items()}
    ids = images.ids_by_key(synset, [label.image for label in labels])
    rows = synset.current.image_rows([ids.get(label.image, 0) for label in labels])
    answers: dict[int, int] = {}
    if synset.has_tags:
        codes |= _sets_of_tags(upload, synset, [label for label in labels if fold(label.label) not in MARKS])
    respell = readers.respeller(codes)
    for label, row in zip(labels, rows, strict=True):
        name = renames.get(fold(label.label), respell(label.label))
        if row < 0 or name is None:
            reason = "image without votes" if name else "ignored answer"
            on_skip(readers.Skip(upload.name, label.row, reason, label.image, answer=label.label))
        elif fold(name) not in codes:
            raise InputError(
                f"{upload.name}, row {label.row}: {quoted(name)} is not a choice of {synset.name}. "
                f"Its choices are: {', '.join(synset.current.choice_names)}."
            )
        elif answers.setdefault(ids[label.image], codes[fold(name)]) != codes[fold(name)]:
            raise InputError(
                f"{upload.name}, row {label.row}: The image {quoted(label.image)} was already given another label."
            )
    return answers


def _sets_of_tags(upload: Upload, question: Synset, labels: list[Label]) -> dict[str, int]:
    tags, texts = Tags(question), {}
    for label in labels:
        try:
            ticked = ticked_in(of_cell(label.label, AUTOMATIC))
            texts[fold(label.label)] = tags.text(tags.named(ticked))
        except InputError as error:
            raise InputError(f"{upload.name}, row {label.row}: {error}") from None
    ids = choice_ids(question.pk, texts.values()).ids
    return {name: ids[text] for name, text in texts.items()}
