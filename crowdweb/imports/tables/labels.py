"""A table of true labels, matched to a project's synsets, images and choices."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from aggregation import InputError, readers
from aggregation.choices import fold
from aggregation.readers.contract import ask, quoted
from aggregation.readers.mapping import AUTOMATIC
from aggregation.readers.side_tables import Label
from aggregation.readers.tags import of_cell
from aggregation.tags import ticked_in
from crowdweb.experts import experts
from crowdweb.imports import saved_mappings
from crowdweb.imports.models import Upload
from crowdweb.imports.tables.truth import MARKS
from crowdweb.synsets import bulk, images
from crowdweb.synsets.models import Synset
from crowdweb.synsets.tags.answers import Tags, choice_ids


def read(upload: Upload, path: Path) -> list[Label]:
    mapping, limits = readers.Mapping.from_dict(upload.mapping), readers.Limits.from_environment()
    labels = readers.read_labels(path, upload.name, limits=limits, mapping=mapping)
    if not labels:
        raise InputError(f"{upload.name}: There are no labels.")
    return labels


def resolve(
    upload: Upload, labels: list[Label], on_skip: readers.OnSkip, beside: Sequence[str] = ()
) -> dict[Synset, dict[int, int]]:
    """Synset → image id → answer, as `truth.record` takes them. `beside` names the synsets whose votes came with it."""
    synsets = list(upload.project.synsets.visible().order_by("-pk"))
    if not synsets:
        raise InputError(f"{upload.name}: This project has no votes yet. Import those first.")
    named = _former_names(upload, synsets)
    named |= {
        text: s
        for field in ("wnid", "name", "key")
        for s in sorted(synsets, key=_tags_first)
        if (text := getattr(s, field))
    }
    wanted = upload.mapping.get("synset", "")
    likely = beside or [synset.key for synset in synsets if not synset.question_id]
    if not wanted and len(likely) == 1 and not any(label.synset for label in labels):
        wanted = likely[0]
    own = {wanted} if wanted else {label.synset for label in labels}
    if len(own) == 1 and (name := own.pop()) not in named:
        problem = f"There is no synset {quoted(name)}." if name else "It does not say which synset it is for."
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
        raise InputError(
            f"{upload.name}: None of its images has votes here. The first is {quoted(labels[0].image)}{place}."
        )
    return {synset: answers for synset, answers in found.items() if answers}


def _tags_first(synset: Synset) -> bool:
    """A name is a tag's only if no other synset has it."""
    return not synset.question_id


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
    codes |= {name: a.choice_id or MARKS[a.mark] for name, a in experts.answers_by_name(synset).items()}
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
            texts[fold(label.label)] = tags.text(tags.named(ticked_in(of_cell(label.label, AUTOMATIC))))
        except InputError as error:
            raise InputError(f"{upload.name}, row {label.row}: {error}") from None
    ids = choice_ids(question.pk, texts.values()).ids
    return {name: ids[text] for name, text in texts.items()}
