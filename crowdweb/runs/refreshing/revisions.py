"""The one version of a synset's inputs. A run is fresh while its revision is the synset's.

Every change raises the synset's revision, so no number comes twice, and an ETag may rest on it. The runs that saw
the very inputs that the synset now has are carried along to the new number. So a change that no run would see,
such as an audit's mark, leaves them fresh, and taking a change back makes them fresh again.
"""

import hashlib
from collections.abc import Collection, Iterable
from typing import Any

from django.db.models import Case, F, IntegerField, OuterRef, Q, QuerySet, Subquery, When
from django.db.models.functions import Coalesce

from crowdweb.experts.models import Verdict
from crowdweb.runs.models import Run, of_final_run
from crowdweb.synsets import bulk
from crowdweb.synsets.models import Synset


def advance(synsets: Collection[Synset]) -> None:
    """After storing a change to these synsets' snapshots or verdicts. The caller holds their locks."""
    ids = bulk.among(synset.pk for synset in synsets)
    Synset.objects.filter(pk__in=ids).update(revision=F("revision") + 1)
    for synset in synsets:
        synset.revision += 1
    same_votes = Run.objects.filter(synset__in=ids, snapshot__digest=F("synset__snapshot__digest"))
    if runs := list(same_votes.exclude(expert_digest="").values_list("pk", "synset", "expert_digest")):
        digests = expert_digests(synset for _, synset, _ in runs)
        fresh = bulk.among(pk for pk, synset, seen in runs if seen == digests[synset])
        revision = Synset.objects.filter(pk=OuterRef("synset")).values("revision")
        Run.objects.filter(pk__in=fresh).update(revision=Subquery(revision))


def advance_for_good(synsets: Collection[Synset]) -> None:
    """`advance` for a change of features, which no digest tells of: no run so far is ever fresh again."""
    Run.objects.filter(synset__in=bulk.among(synset.pk for synset in synsets)).update(expert_digest="")
    advance(synsets)


def expert_digests(synset_ids: Iterable[int]) -> dict[int, str]:
    """Of the expert labels that a run of each synset would learn from."""
    digests = {pk: hashlib.sha256() for pk in set(synset_ids)}
    verdicts = Verdict.objects.filter(trains=True).order_by("synset", "image")
    for owner in ("synset", "synset__question"):  # A question of tags learns from its tags' labels.
        own = verdicts.filter(**{f"{owner}__in": bulk.among(digests)})
        for synset, image, choice in own.values_list(owner, "image", "choice"):
            digests[synset].update(f"{image}:{choice},".encode())
    return {pk: digest.hexdigest() for pk, digest in digests.items()}


def with_stale(synsets: QuerySet[Synset]) -> QuerySet[Any]:
    """Adds `stale`: whether the final labels wait for a run. With no vote and no run, they don't."""
    final = of_final_run("revision")
    no_run = Case(When(snapshot__vote_count=0, then=F("revision")), default=-1, output_field=IntegerField())
    return synsets.alias(seen=Coalesce(final, no_run, output_field=IntegerField())).annotate(
        stale=~Q(seen=F("revision"))
    )
