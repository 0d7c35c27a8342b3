"""A synset's figures of agreement. They rest on people's votes alone, so no expert label or meeting moves them."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar, cast

import numpy as np
from django.core.cache import cache
from numpy.lib.recfunctions import repack_fields

from aggregation import quality
from aggregation.quality import Tallies
from aggregation.votes import Ints, Votes
from crowdweb.core.templatetags.pages import counted, percent
from crowdweb.synsets.models import Snapshot, Synset, Worker

T = TypeVar("T")
#: A page's square tables have at most so many workers, or choices.
SIDE = 12
BIASED = "More votes were collected where labels were in doubt, so these figures understate the agreement."
_CONFUSIONS, _KEEP_SECONDS, _VOTES_AT_ONCE = 20, 3600, 500_000


def of_people(synset: Synset, snapshot: Snapshot) -> Votes:
    """The snapshot's votes without the models'. Its images go by their rows, as no key is needed."""
    starts = range(0, snapshot.vote_count + 1, _VOTES_AT_ONCE)
    pieces = (snapshot.arrays.read("votes", start, start + _VOTES_AT_ONCE) for start in starts)
    rows = np.concatenate([repack_fields(piece[["image", "worker", "choice"]]) for piece in pieces])
    if snapshot.model_count:
        models = Worker.objects.filter(project=synset.project_id, is_model=True).values_list("pk", flat=True)
        rows = rows[~np.isin(snapshot.arrays.read("workers")["id"], list(models))[rows["worker"]]]
    images: Any = range(snapshot.image_count)
    workers = snapshot.arrays.read("worker_keys").tolist()
    return Votes(images, workers, tuple(snapshot.choice_names), rows["image"], rows["worker"], rows["choice"])


def split_rows(image: Ints, choice: Ints) -> Ints:
    """The images whose votes differ, from votes in the order of their images."""
    return np.unique(image[1:][(image[1:] == image[:-1]) & (choice[1:] != choice[:-1])])


def remembered(synset: Synset, name: str, compute: Callable[[], T]) -> T:
    """`compute` runs once for each state of the votes. It must give no worker's name, which can be erased."""
    key = f"raters:{synset.current.digest}:{synset.ordered}:{name}"
    return cast(T, cache.get_or_set(key, compute, _KEEP_SECONDS))


def for_page(synset: Synset) -> dict[str, Any]:
    """`agreement_report` of the busiest workers, by their rows, with the choices that are confused."""

    def compute() -> dict[str, Any]:
        votes = of_people(synset, synset.current)
        found = quality.agreement_report(votes, synset.ordered, SIDE)
        rows = {key: row for row, key in enumerate(votes.workers)}
        for pair in found["pairs"]:
            pair["workers"] = [rows[key] for key in pair["workers"]]
        together = Tallies(votes.image, votes.choice, len(votes.choices)).coincidences().tocoo()
        (first, second), weight = together.coords, together.data
        shares = weight / np.bincount(first, weight)[first].clip(1e-300)
        if len(votes.choices) <= SIDE:
            order = np.flatnonzero(weight > 1e-12)
        else:
            order = np.flatnonzero(first < second)
            order = order[np.argsort(-weight[order], kind="stable")[:_CONFUSIONS]]
        found["confusions"] = {(int(first[i]), int(second[i])): float(shares[i]) for i in order}
        found["near"] = 1 - float(weight[np.abs(first - second) > 1].sum() / max(found["images"], 1))
        return found

    return remembered(synset, "page", compute)


def sentence(found: Mapping[str, Any]) -> str:
    """For a paper, from `overall_agreement`. Empty where no image has two votes."""
    if not found["images"]:
        return ""
    alpha = "Krippendorff's ordinal alpha" if found["ordered"] else "Krippendorff's alpha"
    text = (
        f"On the {counted(found['images'], 'image')} with two or more votes, by {counted(found['workers'], 'rater')}, "
        f"pairwise agreement was {_with_interval(found['pairwise'], lambda share: percent(share, 1))}"
    )
    if found["alpha"]["value"] is None:
        return f"{text}; {alpha} and Fleiss' kappa are undefined, as {found['reason']}."
    alpha_is, kappa_is = (_with_interval(found[name], "{:.2f}".format) for name in ("alpha", "fleiss"))
    return f"{text}, {alpha} {alpha_is} and {'unweighted ' * found['ordered']}Fleiss' kappa {kappa_is}."


def _with_interval(figure: Mapping[str, Any], shown: Callable[[float], str]) -> str:
    if figure["low"] is None:
        return shown(figure["value"])
    return f"{shown(figure['value'])} (95% CI {shown(figure['low'])} to {shown(figure['high'])})"
