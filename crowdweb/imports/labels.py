"""A table of true labels, matched to a project's synsets, images and choices."""

from collections import defaultdict
from pathlib import Path

from aggregation import InputError, readers
from aggregation.choices import fold
from aggregation.readers.contract import ask, quoted
from aggregation.readers.side_tables import Label
from crowdweb.imports import saved_mappings
from crowdweb.imports.models import Import
from crowdweb.imports.truth import MARKS
from crowdweb.synsets import experts, images
from crowdweb.synsets.models import Synset


def read(source: Import, path: Path) -> list[Label]:
    mapping, limits = readers.Mapping.from_dict(source.mapping), readers.Limits.from_environment()
    labels = readers.read_labels(path, source.name, limits=limits, mapping=mapping)
    if not labels:
        raise InputError(f"{source.name}: There are no labels.")
    return labels


def resolve(source: Import, labels: list[Label], on_skip: readers.OnSkip) -> dict[Synset, dict[int, int]]:
    """Synset → image id → answer, as `truth.record` takes them."""
    synsets = list(source.project.synsets.visible().order_by("-pk"))
    if not synsets:
        raise InputError(f"{source.name}: This project has no votes yet. Import those first.")
    named = _former_names(source, synsets)
    named |= {text: s for field in ("wnid", "name", "key") for s in synsets if (text := getattr(s, field))}
    wanted = source.mapping.get("synset", "")
    if not wanted and len(synsets) == 1:
        wanted = "" if any(label.synset for label in labels) else synsets[0].key
    own = {wanted} if wanted else {label.synset for label in labels}
    if len(own) == 1 and (name := own.pop()) not in named:
        problem = f"There is no synset {quoted(name)}." if name else "It does not say which synset it is for."
        raise ask(source.name, problem, "synset", [synset.name for synset in reversed(synsets)])

    groups: dict[Synset, list[Label]] = defaultdict(list)
    for label in labels:
        if synset := named.get(wanted or label.synset):
            groups[synset].append(label)
        else:
            on_skip(readers.Skip(source.name, label.row, "no such synset", label.image, answer=label.label))
    found = {synset: _answers(source, synset, group, on_skip) for synset, group in groups.items()}
    if not any(found.values()):
        place = f" in {quoted(labels[0].synset)}" if labels[0].synset and not wanted else ""
        raise InputError(
            f"{source.name}: None of its images has votes here. The first is {quoted(labels[0].image)}{place}."
        )
    return {synset: answers for synset, answers in found.items() if answers}


def _former_names(source: Import, synsets: list[Synset]) -> dict[str, Synset]:
    """What files called their synsets, where the votes were given another name on their way in."""
    by_key = {synset.key: synset for synset in synsets}
    renamed = saved_mappings.earlier(source).filter(mapping__has_key="synset").reverse()
    return {
        name: by_key[file["synset"]]
        for report in renamed.values_list("report", flat=True)
        for file in report.get("files", [])
        for name in file.get("called", [])
        if file["synset"] in by_key
    }


def _answers(source: Import, synset: Synset, labels: list[Label], on_skip: readers.OnSkip) -> dict[int, int]:
    offered = synset.current.choice_index
    codes = {choice.answer: choice.pk for choice in synset.choices.all() if choice.pk in offered}
    codes |= {name: a.choice_id or MARKS[a.mark] for name, a in experts.answers_by_name(synset).items()}
    # The table may call the choices as the votes' file did, before its answers were renamed.
    fed = saved_mappings.earlier(source).filter(synsets=synset, mapping__has_key="answers").reverse()
    renames = {fold(answer): name for other in fed for answer, name in other.mapping["answers"].items()}
    renames = {answer: name for answer, name in renames.items() if answer not in codes}
    renames |= {fold(answer): name for answer, name in source.mapping.get("answers", {}).items()}
    ids = images.ids_by_key(synset, [label.image for label in labels])
    rows = synset.current.image_rows([ids.get(label.image, 0) for label in labels])
    answers: dict[int, int] = {}
    for label, row in zip(labels, rows, strict=True):
        name = renames.get(fold(label.label), label.label)
        if row < 0 or name is None:
            reason = "image without votes" if name else "ignored answer"
            on_skip(readers.Skip(source.name, label.row, reason, label.image, answer=label.label))
        elif fold(name) not in codes:
            raise InputError(
                f"{source.name}, row {label.row}: {quoted(name)} is not a choice of {synset.name}. "
                f"Its choices are: {', '.join(synset.current.choice_names)}."
            )
        elif answers.setdefault(ids[label.image], codes[fold(name)]) != codes[fold(name)]:
            raise InputError(
                f"{source.name}, row {label.row}: The image {quoted(label.image)} was already given another label."
            )
    return answers
