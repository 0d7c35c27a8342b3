"""The flags of the commands that read vote files, and reading those files."""

import argparse
import json
from dataclasses import fields
from itertools import starmap
from pathlib import Path
from typing import Any

from aggregation import InputError, readers
from aggregation.readers import Contents, Limits, Mapping, NeedsChoice, quoted
from crowdweb.cli.output import warn

#: Mapping fields that take one value. Here and below, each has a flag of the same name.
_VALUES = {
    "question": ("NAME", "the question to read, where the file has several"),
    "synset": ("NAME", "one synset's name for all votes"),
    "worker": ("COLUMN", "the workers' column"),
    "label": ("COLUMN", "the answers' column"),
    "time": ("COLUMN", 'the times\' column, or "" for none'),
    "picture": ("COLUMN", "the column with each picture's address"),
    "synset_column": ("COLUMN", 'the column that names each vote\'s synset, or "" for none'),
    "truth": ("COLUMN", 'the column with true labels, or "" for none'),
    "truth_use": ("USE", "evaluate (the default), or train as expert labels"),
    "timezone": ("ZONE", "the zone of times that name none, such as Europe/Paris (default: UTC)"),
    "encoding": ("NAME", "the text's encoding, where detection gets it wrong"),
    "sheet": ("NAME", "the workbook's sheet"),
    "layout": ("LAYOUT", "long (one vote a row), row-per-image or row-per-worker"),
    "match_by": (
        "WHAT",
        "name: keys that differ only in a folder or a tool's prefix are one image; key: never",
    ),
}
#: Mapping fields that are lists. Their flags can be repeated.
_LISTS = {
    "image": ("COLUMN", "the images' column; repeat it for a key of several"),
    "raters": ("COLUMNS", "the columns that hold one rater's answers each, between commas or repeated"),
    "no_vote": (
        "VALUE",
        'a value that means no vote, such as -1; repeat it for more; "" says that every value is a choice',
    ),
    "rejected": ("STATUS", 'a status of votes that must not count; repeat it for more; "" for none'),
}
_SWITCHES = {
    "no_header": "the first row holds votes too",
    "worker_per_file": "each file is one worker's, and names them",
    "synset_per_file": "each file is a synset of its own",
}


def add_mapping_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("reading the files", "All are detected unless given.")
    for name, (metavar, text) in (_VALUES | _LISTS).items():
        action = "append" if name in _LISTS else "store"
        group.add_argument("--" + name.replace("_", "-"), metavar=metavar, action=action, help=text)
    group.add_argument(
        "--tags",
        action=argparse.BooleanOptionalAction,
        help="an answer such as cat|dog is several labels, and an empty one is none",
    )
    for name, text in _SWITCHES.items():
        group.add_argument("--" + name.replace("_", "-"), action="store_const", const=True, help=text)
    order = group.add_mutually_exclusive_group()
    order.add_argument("--day-first", action="store_const", const=True, help="02/03/2024 is in March")
    order.add_argument(
        "--month-first", action="store_const", const=False, dest="day_first", help="it is in February"
    )
    group.add_argument(
        "--mapping", metavar="JSON", help="a whole mapping, as JSON or a file of it; flags override it"
    )


def mapping_from(given: dict[str, Any]) -> Mapping:
    """From a command's options. Ask only once, since `--mapping` may name a pipe."""
    base = Mapping.from_dict(_json(given["mapping"])).to_dict() if given.get("mapping") else {}
    flags = {field.name: given[field.name] for field in fields(Mapping) if given.get(field.name) is not None}
    return Mapping.from_dict(base | flags)


def _json(text: str) -> Any:
    try:
        inline = text.lstrip().startswith(("{", "["))
        return json.loads(text if inline else Path(text).read_bytes())
    except OSError as error:
        problem = f"{text}: {error.strerror}."
        raise InputError(f"--mapping takes a JSON object or a file of one. {problem}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"--mapping is not valid JSON: {error}.") from None


def add_file_arguments(parser: argparse.ArgumentParser, optional: bool = False) -> None:
    parser.add_argument(
        "files",
        metavar="FILE",
        nargs="*" if optional else "+",
        help="vote files, in any format that Crowdweb reads",
    )
    parser.add_argument(
        "--on-merge",
        choices=["merge", "apart", "refuse"],
        help="where two files have one name: merge them into one synset, keep them apart, or refuse (the default)",
    )
    add_mapping_arguments(parser)


def read_files(args: argparse.Namespace, mapping: Mapping | None = None) -> Contents:
    """Read the files and print their notes. `mapping` is that of `args`, if the caller has it already."""
    mapping, limits = mapping or mapping_from(vars(args)), Limits.from_environment()
    try:
        contents = readers.read_synsets(args.files, mapping, limits=limits)
    except NeedsChoice as question:
        # A pipe cannot be read again.
        if all(Path(file).is_file() for file in args.files):
            readings = readers.candidate_readings(args.files, mapping, question, None, limits)
            question.args = ("\n".join([str(question), *starmap(_candidate, readings)]),)
        raise
    for note in contents.notes:
        warn(note)
    return contents


def _candidate(answer: object, read: dict[str, Any] | InputError) -> str:
    """One line on what an answer to a question would read."""
    if isinstance(read, InputError):
        outcome = "leads to a further question" if isinstance(read, NeedsChoice) else "cannot be read"
    else:
        vote = read["first_votes"][0]
        outcome = (
            f"{read['votes']:,} votes on {read['images']:,} images by {read['workers']:,} workers, "
            f"{len(read['labels']):,} choices{' in the first rows' if read['partial'] else ''}; the first: "
            f"{quoted(vote['worker'])} says {quoted(vote['label'])} of {quoted(vote['image'])}"
        )
    return f"  {json.dumps(answer, ensure_ascii=False)}: {outcome}"


def read_for_labels(args: argparse.Namespace, mapping: Mapping | None = None) -> Contents:
    """As `read_files`, for commands whose output would not show what was left out. `--only` picks a synset."""
    contents = read_files(args, mapping)
    if skipped := ", ".join(f"{reason} ({n:,})" for reason, n in sorted(contents.skipped.items())):
        warn(f"Not counted: {skipped}.")
    if (args.only and not contents.has_tags) or not contents.synsets:
        contents.synsets = {args.only: readers.pick_synset(contents, args.only)}
    return contents


def read_without_tags(args: argparse.Namespace, command: str) -> Contents:
    """For commands that take one label an image."""
    if (contents := read_for_labels(args)).has_tags:
        raise InputError(f"{command} takes no --tags. Score one tag at a time, with --question NAME=TAG.")
    return contents


def add_output_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--only", metavar="SYNSET", help="leave out the files' other synsets")
    parser.add_argument("--out", metavar="CSV", type=Path, help="write here instead of to standard output")
