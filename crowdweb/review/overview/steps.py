"""Which of a project's synsets its next step is about, for each of the ways in."""

from typing import Any

from django.db.models import Count, Exists, F, OuterRef, Q, QuerySet

from crowdweb.accounts.projects.models import Project
from crowdweb.experts.audits import measured
from crowdweb.experts.labelling import solo
from crowdweb.imports.models import Original, State
from crowdweb.releases.models import Part
from crowdweb.review.overview import states
from crowdweb.review.raters import meeting
from crowdweb.synsets.models import Synset

#: Whether a synset is finished takes queries of its own, so only this many are asked, the least advanced first.
_LOOKED_AT = 5


def of_project(project: Project) -> dict[str, Any]:
    """For `overview/_project_step.html`."""
    synsets = project.synsets.visible().asked()
    return {
        "study": _study(synsets),
        "to_label": to_label(project).count(),
        "checked": _unreleased_data_set(synsets),
        "unvoted": _unvoted(synsets),
        "release": project.releases.visible().defer("card").order_by("frozen").last(),
    }


def to_label(project: Project) -> QuerySet[Synset]:
    """Those whose key images would show which workers to trust. Raters hold a meeting instead."""
    voted = project.synsets.asked().filter(snapshot__vote_count__gt=0)
    return states.with_open_keys(voted).filter(~Exists(meeting.rated(OuterRef("pk"))))


def _study(synsets: QuerySet[Synset]) -> dict[str, Any] | None:
    """A `synset` whose raters are at work or have a meeting to hold, with its `meeting.study`."""
    rated = synsets.filter(Exists(meeting.rated(OuterRef("pk"))), snapshot__vote_count__gt=0)
    rated = rated.alias(unsettled=F("snapshot__contested_count") - Count("verdicts"))
    for synset in rated.order_by("-unsettled", "pk")[:_LOOKED_AT]:
        if any((study := meeting.study(synset)).values()):
            return study | {"synset": synset}
    return None


def _unreleased_data_set(synsets: QuerySet[Synset]) -> Synset | None:
    came = Original.objects.filter(synset=OuterRef("pk"), upload__source__state=State.DONE)
    released = Part.objects.filter(synset=OuterRef("pk"), release__frozen__isnull=False)
    return synsets.filter(Exists(came), ~Exists(released)).order_by("pk").last()


def _unvoted(synsets: QuerySet[Synset]) -> Synset | None:
    """One with no votes that experts have not finished either. `judged` counts their images."""
    unvoted = synsets.filter(snapshot__vote_count=0).annotate(judged=Count("verdicts"))
    unvoted = unvoted.filter(Q(judged=0) | Q(judged__lt=F("snapshot__image_count")))
    for synset in unvoted.order_by("judged", "pk")[:_LOOKED_AT]:
        if not synset.judged:
            return synset
        outlook = solo.Outlook(synset)
        if not (outlook.stop or (outlook.run and measured.wrong_labels(outlook.run))):
            return synset
    return None
