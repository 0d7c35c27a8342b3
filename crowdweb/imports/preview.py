"""What a draft would import, and what it must ask first. Worked out when a file's mapping changes, and kept."""

from itertools import count
from typing import Any

import numpy as np
from django.db import transaction

from aggregation import InputError, readers
from aggregation.readers import without_advice
from crowdweb.imports import originals, questions, saved_mappings
from crowdweb.imports.files import Files, Opened
from crowdweb.imports.models import Import, Kind, State, Upload
from crowdweb.imports.pictures.placement import Placer
from crowdweb.imports.pictures.targets import Candidate, Target, candidates, targets_of
from crowdweb.imports.tables import definitions, labels, metadata
from crowdweb.imports.votes import sample
from crowdweb.imports.votes.destinations import Destinations
from crowdweb.imports.votes.homes import Home, Homes
from crowdweb.synsets.models import Image

#: A preview reads no further, so it is as quick for a huge file as for a small one.
SAMPLE_VOTES = 30_000


def refresh(source: Import, first: bool = False, on_page: bool = False) -> None:
    """The first look at a file also finds the mapping that its header had last time."""
    files = Files(source)
    try:
        with files.open():
            try:
                source.report = _first_look(files, on_page) if first else _look(files)
            except readers.NeedsChoice as question:
                file = files.opened[files.uploads.index(files.current)]
                if file.upload.kind == Kind.VOTES and not questions.has_cards(question):
                    vars(question)["readings"] = _readings(file, question)
                raise
    except InputError as error:
        source.report = _stopped_by(error, files.current)
    _keep(source, files.uploads, State.DRAFT)


def reopen(files: Files, question: readers.NeedsChoice) -> None:
    """Back to the preview, with a question that only reading it all has shown."""
    upload = Upload.objects.get(pk=files.current.pk)  # Without what the job has changed in it.
    files.source.report = _stopped_by(question, upload)
    _keep(files.source, [upload], State.PENDING)


def _stopped_by(error: InputError, upload: Upload) -> dict[str, Any]:
    """The file's columns and questions stay, so that a wrong pick among them can be taken back."""
    found = questions.describe(error)
    for name in ("columns", "questions"):
        upload.found[name] = found[name] = found.get(name) or upload.found.get(name, [])
    return found | {"upload": upload.pk}


@transaction.atomic
def _keep(source: Import, uploads: list[Upload], state: str) -> None:
    """Unless the import has left that state meanwhile."""
    unchanged = Import.objects.filter(pk=source.pk, state=state)
    if unchanged.update(state=State.DRAFT, kind=source.kind, report=source.report):
        Upload.objects.bulk_update(uploads, ["kind", "mapping", "signature", "found"])


def _readings(file: Opened, question: readers.NeedsChoice) -> list[dict[str, Any]]:
    """What the first few answers to a question would read, to show side by side."""
    name, limits, shown = file.upload.name, readers.Limits.from_environment(), []
    for answer, read in readers.candidate_readings(file.path, file.mapping, question, name, limits):
        if isinstance(read, InputError):
            how = "asks" if isinstance(read, readers.NeedsChoice) else "refusal"
            shown.append({"answer": answer, how: without_advice(str(read)).removeprefix(f"{name}: ")})
        else:
            counts = {part: read[part] for part in ("votes", "images", "workers", "partial")}
            examples = {"choices": list(read["labels"])[:12], "first_votes": read["first_votes"][:3]}
            shown.append({"answer": answer, "choice_count": len(read["labels"])} | counts | examples)
    return shown


def _first_look(files: Files, on_page: bool) -> dict[str, Any]:
    given = {upload: upload.mapping for upload in files.uploads}
    if notes := saved_mappings.recall(files, on_page):
        try:
            return _look(files) | {"remembered": " ".join(dict.fromkeys(notes))}
        except InputError as error:
            # The API's preview shows what its import would do, which is to fail.
            if not on_page or questions.has_cards(error):
                raise
        for upload, mapping in given.items():
            upload.mapping = mapping
    return _look(files)


def _look(files: Files) -> dict[str, Any]:
    destinations, has_votes = Destinations(files), bool(files.holding(Kind.VOTES))
    whole = sample.look(files, destinations, SAMPLE_VOTES) if has_votes else {}
    for file in files.opened:
        if file.dataset:
            whole["dataset"] = originals.describe(file.dataset)
            # The columns that were read are those of the votes that were made of it.
            file.upload.found |= {"columns": [], "mapping": {}, "encoding": ""}
    whole["pictures"] = sum(len(file.contents.pictures) for file in files.opened)
    _place_pictures(files, destinations.homes, whole.get("first_votes", []))
    for file in files.each(Kind.LABELS, Kind.TRUTH):
        file.upload.found |= (own := labels.look(file, whole["synsets"] if has_votes else None))
        whole = own | whole | {"true_labels": own["true_labels"] + whole.get("true_labels", 0)}
    for file in files.each(Kind.METADATA):
        whole = metadata.look(file) | whole
    return whole | {"features": len(files.holding(Kind.FEATURES))} | definitions.look(files)


def _place_pictures(files: Files, homes: Homes, votes: list[dict[str, Any]]) -> None:
    """Gives each vote its `src`, and notes in each upload of pictures the synsets that it is for."""
    project, unstored = files.source.project, count(-1, -1)
    targets = targets_of(project) if files.holding(Kind.PICTURES) else {}
    arriving: dict[int, Target] = {}
    #: For each home, key → the stored image, or else the one that is to come.
    images: dict[Home, dict[str, Candidate]] = {}
    for home in homes.chosen:
        pk = home.image_set or next(unstored)
        stored = np.fromiter(Image.ids_in(pk, (image.key for image in home.first)).values(), np.int64)
        target = arriving[pk] = targets.setdefault(pk, Target(pk))
        target.names, target.files = list(dict.fromkeys(home.names + target.names)), target.files + home.files
        images[home] = {image.key: image for image in (*home.first, *candidates(stored))}
        target.coming += [image for image in images[home].values() if image.id < 0]
        target.ids = np.union1d(target.ids, stored)

    placer = Placer(targets, list(arriving.values()), homes.stock)
    for file in files.each(Kind.PICTURES):
        name = file.upload.mapping.get("synset")
        named = next((target for target in arriving.values() if name in target.names), None)
        if name and named is None:
            synset = project.synsets.asked().named(name).first()
            pk = synset.image_set_id if synset else next(unstored)
            named = targets.setdefault(pk, Target(pk, [name]))
        placer.place(file.upload, file.contents.pictures, named)
        names = [name for pk in placer.paths[file.upload] if pk for name in targets[pk].names]
        file.upload.found |= {"pictures": len(file.contents.pictures), "pictured": names[:4]}

    for vote in votes:
        image = Candidate(0, vote["image"], vote["picture"])
        if own := next((home for home in homes.chosen if vote["synset"] in home.names), None):
            image = images[own].get(image.key, image)
            claim = own.claim or homes.stock.claim(own.image_set, [image], [], 1)
            offers = claim.offers(own.upload.mapping.get("on_clash") == "share").get(image.id, [])
            if len(offers) == 1 and not image.picture:
                image = image._replace(picture=offers[0][1].picture)
        entry = placer.given.get(image.id)
        vote["src"] = (questions.tile_of_file(entry) if entry else questions.tile_of(image))["src"]
