"""Adding images to one synset, as picture files or as addresses, whether or not they have votes."""

from collections.abc import Mapping

from django.core.files import File
from django.db import transaction

from crowdweb.accounts.models import User
from crowdweb.imports import linking, pictures, uploads
from crowdweb.imports.models import Import, Kind, State
from crowdweb.jobs import queueing
from crowdweb.jobs.models import Job
from crowdweb.jobs.runner import JobContext
from crowdweb.synsets import images
from crowdweb.synsets.models import Image, Synset
from crowdweb.votes import changes, sources

KIND = "add-addresses"
ADDRESSES_AT_ONCE, ADDRESS_SIZE = 20_000, 10_000


def add_pictures(synset: Synset, file: File, *, user: User | None) -> Import:
    """Import a ZIP or one picture. Each picture that no image of the synset matches becomes an image."""
    source = uploads.receive(synset.project, file, {"synset": synset.key}, user=user, kind=Kind.PICTURES)
    with uploads.all_or_nothing([source]), transaction.atomic():
        Import.objects.filter(pk=source.pk).update(changes={pictures.ADDS_TO: synset.pk})
        uploads.queue(source, user=user)
        Job.objects.filter(pk=source.job_id or 0).update(next_url=synset.get_absolute_url())
    return source


@transaction.atomic
def add_addresses(synset: Synset, addresses: Mapping[str, str], *, user: User | None) -> Job:
    """`addresses` gives each key's, or "" for an image that is only its text or that an uploaded picture shows."""
    sources.lock_project(synset.project_id)
    ids = Image.ensure(synset.project_id, addresses).ids
    own = {key: {"location": url} for key, url in addresses.items() if url not in ("", key)}
    images.save(synset.pk, {ids[key]: {"added": True, **own.get(key, {})} for key in addresses})
    return queueing.enqueue(
        KIND,
        synset.project,
        f"Add images to {synset.name}",
        {"synset": synset.pk, "images": len(addresses)},
        user=user,
        exclusive=True,
        next_url=synset.get_absolute_url(),
    )


def latest(synset: Synset) -> Import | None:
    """The last upload of images for the synset, unless it was undone."""
    sources = synset.project.imports.filter(kind=Kind.PICTURES, **{f"changes__{pictures.ADDS_TO}": synset.pk})
    return sources.exclude(state=State.UNDONE).select_related("job").order_by("pk").last()


def link_and_count(context: JobContext) -> None:
    """The job of `add_addresses`: pictures that were uploaded earlier may be waiting for these images."""
    synset = Synset.objects.filter(pk=context.job.arguments["synset"]).first()
    if synset is None:
        return
    links = linking.relink(synset.project, [synset.pk])
    with context.atomic():
        jobs = [*links.save(context.job.created_by), changes.recount(synset, user=context.job.created_by)]
        context.finish_after(jobs, "Counting the images", images=context.job.arguments["images"])
