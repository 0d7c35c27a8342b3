"""Deleting a release: hide it, then remove what it holds. One that was never finished goes the same way.

These jobs take turns with freezing, so whatever a hidden release holds is left over.
"""

from typing import Any

from django.core.files.storage import default_storage
from django.db import models, transaction
from django.db.models import Q, QuerySet
from django.urls import reverse

from crowdweb.accounts.models import User
from crowdweb.core.jobs import queueing
from crowdweb.core.jobs.models import PENDING, Job
from crowdweb.core.jobs.runner import JobContext
from crowdweb.releases.models import Comparison, Difference, Part, Release, ReleasedPicture
from crowdweb.releases.reading import grouped, in_turn, parts_in_turn
from crowdweb.synsets import bulk
from crowdweb.synsets.models import Arrays, Picture
from crowdweb.votes.leftovers import unreferenced

KIND = "delete-release"
_PICTURES = 200


@transaction.atomic
def start(release: Release, *, user: User | None) -> Job:
    release.project.lock()
    asked = release.project.jobs.filter(kind=KIND, status__in=PENDING, cancelled=False)
    return asked.filter(arguments__release=release.pk).first() or queueing.enqueue(
        KIND,
        release.project,
        f"Delete the release {release}",
        {"release": release.pk},
        user=user,
        exclusive=True,
        next_url=reverse("releases", args=[release.project_id]),
    )


def delete(context: JobContext) -> None:
    # Once it is hidden, a new release may take over its name and its row.
    own = Q(frozen__isnull=False) | Q(job=context.job)
    release = context.job.project.releases.filter(own, pk=context.job.arguments["release"])
    with context.atomic():
        release.update(frozen=None, job=context.job)
    clear_hidden(context)
    with context.atomic(cleaning_up=True):
        release.delete()
        context.row.update(cancelled=False)  # It is too late to cancel.
        context.finish()


def clear_hidden(context: JobContext) -> None:
    for release in context.job.project.releases.filter(frozen=None).defer("card"):
        comparisons = Comparison.objects.filter(Q(old=release) | Q(new=release))
        readers = Q(pk__in=comparisons.values("job")) | Q(pk__in=release.datasets.values("job"))
        for job in Job.objects.filter(readers, status__in=PENDING):
            queueing.cancel(job)
        discard(context, Difference.objects.filter(comparison__in=comparisons))
        context.delete_all(comparisons)
        discard(context, release.datasets.exclude(arrays=None))
        context.delete_all(release.datasets.all())
        discard(context, release.audits.all())
        discard(context, release.parts.all())
        _let_go_of_pictures(context, release)


def discard(context: JobContext, rows: QuerySet[Any]) -> None:
    """Delete rows together with their arrays."""
    for group in grouped(
        in_turn(rows.select_related("arrays")), lambda row: max(a["rows"] for a in row.arrays.layout.values())
    ):
        with context.atomic(cleaning_up=True):
            rows.filter(pk__in=[row.pk for row in group]).delete()
            Arrays.objects.filter(pk__in=[row.arrays_id for row in group]).delete()


def _let_go_of_pictures(context: JobContext, release: Release) -> None:
    """Pass each on to another release that shows it. Delete those that nothing else holds."""
    kept = ReleasedPicture.objects.filter(release=release)
    own = set(kept.values_list("picture", flat=True))
    others = Part.objects.filter(release__in=release.project.releases.visible()).defer("card")
    for part in parts_in_turn(others, ["labels"]) if own else ():
        if shown := own.intersection(part.arrays.read("labels")["picture"].tolist()):
            own -= shown
            with context.turn(cleaning_up=True):
                kept.filter(picture__in=bulk.among(shown)).update(release=part.release_id)
    unused = unreferenced(Picture.objects.filter(kept__release=release), ReleasedPicture)
    files = [field.name for field in Picture._meta.fields if isinstance(field, models.FileField)]
    # Files first: after a crash, their rows still say what is left.
    while chunk := list(unused.values_list("pk", *files)[:_PICTURES]):
        for name in {name for _, *names in chunk for name in names if name}:
            default_storage.delete(name)
        with context.turn(cleaning_up=True):
            Picture.objects.filter(pk__in=[pk for pk, *_ in chunk]).delete()
    context.delete_all(kept)
