"""The dataset card: what is in a training set, what was left out, and how far its labels can be trusted."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from crowdweb.core.templatetags.pages import counted
from crowdweb.experts.audits import reports
from crowdweb.releases.datasets.entries import MANY_CLASSES
from crowdweb.releases.datasets.loaders import hugging_face_config
from crowdweb.releases.datasets.models import Dataset
from crowdweb.releases.paragraph import paragraph

_SYNSETS_NAMED, _VERSIONS_QUOTED = 10, 20
_MARKUP = re.compile(r"[\\`*_\[\]<>|#&~]")
_NOT_YAML = re.compile(r"[<\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
_LOADING = """\
From this folder:

    torchvision.datasets.ImageFolder("{train}")
    datasets.load_dataset("./")

Hugging Face joins each picture's metadata to it, and takes from this card that `label` is a `ClassLabel`.
`load_dataset("imagefolder", data_dir=".")` reads no card, and so gives `label` as text.

| In `SPLIT/{metadata}` | Meaning |
|---|---|
| `file_name`, `key` | The picture's file, and the image's key in Crowdweb |
| `label`, `probability` | Its class, exactly as named, and that class's probability. An expert's label has 1. |
| `labels` | Every class that accepts it |
| `probabilities` | {probabilities} |
| `votes`, `source` | The votes behind the label, and what gave it: `expert`, `run` or `majority` |"""

_LOADING_TAGS = """\
From this folder:

    datasets.load_dataset("./")

Hugging Face joins each picture's metadata to it, and takes from this card that `labels` is a list of `ClassLabel`.

| In `SPLIT/{metadata}` | Meaning |
|---|---|
| `file_name`, `key` | The picture's file, and the image's key in Crowdweb |
| `labels` | Its tags, exactly as named. A picture may have none. |
| `probability` | That of the label of its least sure tag. An expert's label has 1. |
| `probabilities` | {probabilities} |
| `votes`, `source` | The answers behind the labels, and what gave them: `expert`, `run` or `majority` |"""


def quality(dataset: Dataset) -> str:
    audit = reports.quoted(dataset.release)
    scope = " That error rate is of the whole release, before anything was left out here."
    return paragraph(dataset.release, audit) + (scope if audit else "")


def how_split(dataset: Dataset) -> str:
    counts, shares = dataset.counts, dataset.shares
    pictures = counted(counts["pictures"], "picture")
    if dataset.split_by:
        text = f"{pictures}, in the splits that they came with, by the column “{dataset.split_by}”"
        text += f" ({shares}). Of exact copies, one is kept, and held out if any was."
        if parted := counts["parted_duplicates"]:
            text += f" {parted:,} have a near-duplicate in another split, which can flatter a model."
    else:
        text = (
            f"{pictures}, split by {'tag' if dataset.has_tags else 'class'} ({shares}) with the seed {dataset.seed}. "
            f"Near-duplicates ({counts['duplicates']:,} here) stay in one split."
        )
    if dataset.group_by:
        text += f" They are grouped by “{dataset.group_by}”: each of its {counts['groups']:,} values is in one split"
        text += "." if dataset.split_by else ", so the shares are met as nearly as whole groups allow."
    if group := counts.get("parted_group"):
        text += f" The splits that they came with were not kept, because there {group}."
    return text


def listed(synsets: list[tuple[str, int]]) -> str:
    """From `Dataset.unused_synsets`."""
    more = len(synsets) - _SYNSETS_NAMED
    names = ", ".join(f"{name[:80]} ({counted(size, 'label')})" for name, size in synsets[:_SYNSETS_NAMED])
    return names + f" and {more:,} more" * (more > 0)


def markdown(dataset: Dataset, folders: dict[str, str], metadata: str) -> str:
    """`metadata` is the name of the file that each split has beside its pictures."""
    unused = dataset.unused_synsets
    release, counts, train = dataset.release, dataset.counts, dataset.split_names[dataset.training_split]
    probabilities = (
        "Every class's probability."
        if len(dataset.classes) <= MANY_CLASSES
        else "A list of the classes that stand out. Every other has `other_probability`."
    )
    if dataset.by_synset:
        probabilities += " Each is its own synset's chance of yes, and 0 if that synset was not asked."
    rows = ([_text(name), _text(folders[name]), *cells] for name, cells in dataset.table)
    blocks = [
        f"---\ntask_categories:\n- image-classification\nconfigs:\n- {_yaml(hugging_face_config(dataset))}\n---",
        f"# {_text(dataset.title)}",
        _text(release.card["description"]),
        _text(release.notes),
        "## Labels",
        _text(quality(dataset)),
        f"The SHA-256 of the release's CSV is `{release.csv_sha256}`.",
        *_instructions(release.card.get("instructions", [])),
        "## Classes and splits",
        _text(how_split(dataset)),
        counts["unvoted"]
        and f"Beyond those shares, {train} has {counted(counts['unvoted'], 'picture')} whose labels rest on no vote.",
        _table(["Class", "Folder", *dataset.split_names], rows),
        dataset.lacking
        and f"Some splits have no stored picture of {_text(', '.join(dataset.lacking))}. Their folders are there, "
        "so that classes keep their numbers, and `ImageFolder` needs `allow_empty=True` until they are filled.",
        counts["listed"]
        and f"`missing.csv` lists {counted(counts['listed'], 'more image')} with no stored picture.",
        counts["conflicts"]
        and f"`conflicts.csv` lists {counted(counts['conflicts'], 'picture')} whose labels conflict.",
        "## Left out",
        dataset.left_out and _table(["Reason", "Images"], dataset.left_out),
        unused and f"Synsets that give no class: {_text(listed(unused))}.",
        not (dataset.left_out or unused) and "Nothing.",
        dataset.min_model_probability > dataset.min_probability
        and f"A label that no person gave had to have a probability of at least {dataset.min_model_probability:g}.",
        dataset.min_probability
        and f"A label had to have a probability of at least {dataset.min_probability:g}.",
        "## Loading",
        (_LOADING_TAGS if dataset.has_tags else _LOADING).format(
            train=train, metadata=metadata, probabilities=probabilities
        ),
        dataset.columns
        and f"The images' own metadata is there too, as text: {_text(', '.join(dataset.fields))}.",
    ]
    return "\n\n".join(str(block) for block in blocks if block) + "\n"


def _instructions(versions: list[dict[str, Any]]) -> Iterator[str]:
    """What workers were told, in each version under which somebody voted."""
    if versions:
        yield "## Instructions"
    for told in versions[:_VERSIONS_QUOTED]:
        choices = "; ".join(
            one["name"] + f" ({one['definition']})" * bool(one["definition"]) for one in told["choices"]
        )
        yield f"{_text(told['synset'])}, version {told['version']} ({counted(told['votes'], 'vote')}):"
        yield "> " + _text(f"{told['definition']} {told['text']} Choices: {choices}.")
    if more := len(versions[_VERSIONS_QUOTED:]):
        yield f"The release's data card has {more:,} more."


def _yaml(value: object) -> str:
    """JSON is YAML too, but for some characters. Those are escaped, and so is markup."""
    return _NOT_YAML.sub(lambda found: f"\\u{ord(found[0]):04x}", json.dumps(value, ensure_ascii=False))


def _text(text: str) -> str:
    """Users' text, as one line that Markdown shows as it is."""
    return _MARKUP.sub(r"\\\g<0>", " ".join(text.split()))


def _table(header: list[str], rows: Iterable[Iterable[object]]) -> str:
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in (header, ["---"] * len(header), *rows))
