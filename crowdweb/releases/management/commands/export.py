import tempfile
from argparse import ArgumentParser
from functools import partial
from pathlib import Path
from typing import Any

from django.core.management import BaseCommand, call_command
from django.db import OperationalError
from tqdm import tqdm

from aggregation import InputError
from crowdweb.core.templatetags.pages import counted
from crowdweb.imports.management.base import find_project
from crowdweb.releases.datasets import files, plans, readme, recipes
from crowdweb.releases.datasets.models import Conflicts, Dataset, RareClasses
from crowdweb.releases.models import Release
from crowdweb.releases.selection import FLAGS

_AS_NAMED = ("group_by", "split_by", "seed", "min_probability", "conflicts", "rare_classes", "keep", "layout")


class Command(BaseCommand):
    help = "Write a release as a training set: SPLIT/CLASS/picture, with metadata, a card and Croissant."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--project", required=True, help="Its name or id.")
        parser.add_argument("--release", required=True, help="Its name or id.")
        parser.add_argument("--out", required=True, metavar="DIR", type=Path, help="A new or empty folder.")
        parser.add_argument(
            "--layout",
            choices=recipes.LAYOUTS,
            default="folders",
            help="original gives an imported data set back as it came, with only its corrected labels changed.",
        )
        parser.add_argument(
            "--splits",
            help="Of train, validation and test. Default: the splits that the images came in, else train=0.8,test=0.2.",
        )
        parser.add_argument("--group-by", metavar="COLUMN", help="Keep each value's pictures in one split.")
        parser.add_argument("--split-by", metavar="COLUMN", help="Keep the splits that this metadata gives.")
        parser.add_argument("--seed", type=int, default=0, help="Keep it, and pictures keep their splits.")
        parser.add_argument(
            "--min-probability",
            type=float,
            metavar="P",
            help="Leave out less probable labels. Default: 0.9 for those that no person gave, and 0 for the rest.",
        )
        parser.add_argument(
            "--synset",
            action="append",
            help="Give one, whose choices are the classes, or repeat it for yes/no synsets. Default: every yes/no one.",
        )
        parser.add_argument(
            "--conflicts",
            choices=Conflicts.values,
            default=Conflicts.OMIT.value,
            help="Pictures that several accept, or whose copies are labelled differently.",
        )
        parser.add_argument(
            "--rare-classes",
            choices=RareClasses.values,
            default=RareClasses.REFUSE.value,
            help="Classes that can't be in every split. Default: %(default)s.",
        )
        parser.add_argument(
            "--keep", action="append", choices=FLAGS, default=[], help="Keep images with this flag."
        )

    def handle(self, *args: Any, out: Path, **options: Any) -> None:
        if out.exists() and (not out.is_dir() or any(out.iterdir())):
            raise InputError(
                f"{out} is not an empty folder. Old pictures in it would mix with the new splits."
            )
        try:
            call_command("migrate", verbosity=0, interactive=False)
            release, splits = _release(options["project"], options["release"]), _splits(options["splits"])
            asked = {name: options[name] for name in _AS_NAMED}
            dataset = recipes.describe(release, synsets=options["synset"], splits=splits, **asked)
            out.mkdir(parents=True, exist_ok=True)
            _build(dataset)
            _write(dataset, out)
        except OperationalError as error:
            raise InputError(f"The database failed: {error}") from error
        self.stdout.write(self._report(dataset, out))

    def _report(self, dataset: Dataset, out: Path) -> str:
        counts, note = dataset.counts, partial(self.stderr.write, style_func=str)
        if dataset.original:
            return f"Wrote {dataset.original} to {out}, with {counted(counts['changed'], 'label')} changed."
        for words, count in dataset.left_out:
            note(f"Left out {count:,}: {words.lower()}.")
        if unused := dataset.unused_synsets:
            note(f"Synsets that give no class: {readme.listed(unused)}.")
        if counts["listed"]:
            note(f"{counts['listed']:,} with no stored picture are in missing.csv.")
        sizes = (f"{name} {n:,}" for name, n in zip(dataset.split_names, counts["splits"], strict=True))
        return f"Wrote {counted(counts['pictures'], 'picture')} to {out} ({', '.join(sizes)})."


def _release(project_name: str, name: str) -> Release:
    project = find_project(project_name)
    if project is None:
        raise InputError(f"There is no project {project_name}.")
    releases = list(project.releases.visible().defer("card").order_by("-pk"))
    for field in ("name", "pk"):
        if found := [release for release in releases if str(getattr(release, field)) == name]:
            return found[0]
    names = ", ".join(map(str, releases[:10])) or "none"
    raise InputError(f"{project} has no release {name}. It has: {names}.")


def _splits(text: str | None) -> dict[str, float] | None:
    if text is None:
        return None
    try:
        return {name.strip(): float(share) for name, share in (item.split("=") for item in text.split(","))}
    except ValueError:
        raise InputError(
            f"--splits takes names and shares such as train=0.8,test=0.2, not {text!r}."
        ) from None


def _build(dataset: Dataset) -> None:
    with tqdm(total=1, bar_format="{l_bar}{bar}", disable=None, leave=False) as bar:

        def show(share: float, step: str) -> None:
            bar.set_description(step, refresh=False)
            bar.update(share - bar.n)

        plans.build(dataset, show)


def _write(dataset: Dataset, out: Path) -> None:
    """In a hidden folder first, so that a failure leaves nothing that could pass for a training set."""
    written = tqdm(files.files(dataset), "Writing", dataset.counts["pictures"], leave=False, disable=None)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=out) as hidden:
        for name, content in written:
            path, is_folder = Path(hidden, name), name.endswith("/")
            (path if is_folder else path.parent).mkdir(parents=True, exist_ok=True)
            if not is_folder:
                with path.open("wb") as file:
                    file.writelines([content] if isinstance(content, bytes) else content)
        for path in list(Path(hidden).iterdir()):
            path.rename(out / path.name)
