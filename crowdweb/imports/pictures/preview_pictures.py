"""The pictures' part of a preview: the questions that placing them raises, and what the first votes would show."""

from collections.abc import Sequence
from itertools import count
from typing import Any

import numpy as np
from django.db.models import Q

from crowdweb.imports import questions
from crowdweb.imports.models import Import
from crowdweb.imports.opening import Opened
from crowdweb.imports.pictures import targets as assigning
from crowdweb.imports.pictures.links import NONE
from crowdweb.imports.pictures.placement import Placer
from crowdweb.imports.pictures.store import ADDS_TO
from crowdweb.imports.pictures.targets import Candidate, Target, targets_of
from crowdweb.imports.votes.homes import Home, Homes
from crowdweb.synsets.models import Image


def place(source: Import, found: Sequence[Opened], homes: Homes, votes: list[dict[str, Any]]) -> None:
    """Gives each vote its `src`, and notes in each upload of pictures the synsets that it is for."""
    bringing = [file for file in found if file.contents.pictures]
    targets = targets_of(source.project) if bringing else {}
    unstored = count(-1, -1)
    arriving: dict[Home, Target] = {}
    #: For each home, key → the stored image, or else the one that is to come.
    images: dict[Home, dict[str, Candidate]] = {}
    for home in homes.chosen:
        pk = home.image_set or next(unstored)
        stored = np.array(
            list(Image.ids_in(pk, (image.key for image in home.first)).values()), dtype=np.int64
        )
        target = arriving[home] = targets.setdefault(pk, Target(pk, [], NONE))
        target.names, target.files = list(dict.fromkeys(home.names + target.names)), target.files + home.files
        images[home] = {image.key: image for image in (*home.first, *assigning.candidates(stored))}
        target.coming += [image for image in images[home].values() if image.id < 0]
        target.ids = np.union1d(target.ids, stored)

    placer = Placer(targets, list(dict.fromkeys(arriving.values())), homes.stock)
    for file in bringing:
        upload, named = file.upload, None
        if name := upload.mapping.get("synset"):
            synset = source.project.synsets.asked().filter(Q(key=name) | Q(name=name)).first()
            named = next((target for target in arriving.values() if name in target.names), None)
            if named is None:
                pk = synset.image_set_id if synset else next(unstored)
                named = targets.setdefault(pk, Target(pk, [name], NONE))
        with questions.about(upload):
            placement = placer.place(upload, file.contents.pictures, named, ADDS_TO in source.changes)
        names = [name for pk in placement.paths if pk for name in targets[pk].names]
        upload.found |= {"pictures": len(file.contents.pictures), "pictured": names[:4]}

    for vote in votes:
        image = Candidate(0, vote["image"], vote["picture"], None)
        if own := next((home for home in homes.chosen if vote["synset"] in home.names), None):
            image = _with_claim(images[own].get(image.key, image), own, homes)
        entry = placer.gives(image)
        vote["src"] = questions.inline(entry) if entry else questions.tile_of(image)["src"]


def _with_claim(image: Candidate, home: Home, homes: Homes) -> Candidate:
    """With the stored picture that it would take."""
    claim = home.claim or homes.stock.claim(home.image_set, [image], [], 1)
    offers = claim.offers(home.upload.mapping.get("on_clash") == "share").get(image.id, [])
    return image._replace(picture=image.picture or offers[0][1].picture) if len(offers) == 1 else image
