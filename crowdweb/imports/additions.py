"""Adding images to one synset, as picture files or as addresses, whether or not they have votes."""

from collections.abc import Mapping

from django.core.files import File
from django.db import transaction

from aggregation import InputError
from aggregation.readers import quoted
from crowdweb.accounts.models import User
from crowdweb.core.jobs import queueing
from crowdweb.core.jobs.models import Job
from crowdweb.core.jobs.runner import JobContext
from crowdweb.imports import preview, uploads
from crowdweb.imports.models import ADDS_TO, MADE_FOR, Import, Kind, State
from crowdweb.imports.pictures.links import for_images
from crowdweb.runs.refreshing import changes
from crowdweb.synsets import bulk, images
from crowdweb.synsets.models import Image, Synset
from crowdweb.votes.staging import name_one_file

KIND = "add-addresses"
ADDRESSES_AT_ONCE, ADDRESS_SIZE = 20_000, 10_000


def add_pictures(synset: Synset, file: File, *, user: User | None, on_clash: str | None = None) -> Import:
    """Import a ZIP or one picture. Each picture that no image of the synset matches becomes an image."""
    source = _receive(synset, file, user, on_clash=on_clash)
    with uploads.all_or_nothing(source):
        uploads.queue(source, user=user, next_url=synset.get_absolute_url())
    return source


def add_from_page(synset: Synset, file: File, *, user: User, is_new: bool) -> Import | Job:
    """Gives the draft, if it has a question, or else the job. A synset that `is_new` goes if no picture can be used."""
    source = _receive(synset, file, user, is_new=is_new)
    with uploads.all_or_nothing(source):
        preview.refresh(source, on_page=True)
        if "question" in source.report:
            return source
        uploads.queue(source, user=user, asks=True, next_url=synset.get_absolute_url())
    assert source.job
    return source.job


def _receive(
    synset: Synset, file: File, user: User | None, on_clash: str | None = None, is_new: bool = False
) -> Import:
    synset.check_no_tag()
    mapping, adds = {"synset": synset.key, "on_clash": on_clash}, {ADDS_TO: synset.pk, MADE_FOR: is_new}
    return uploads.receive(synset.project, [file], mapping, user=user, kind=Kind.PICTURES, changes=adds)


@transaction.atomic
def add_addresses(synset: Synset, addresses: Mapping[str, str], *, user: User | None) -> Job:
    """`addresses` gives each key's, or "" for an image that is only its text or that an uploaded picture shows."""
    synset.check_no_tag()
    synset.project.lock()
    given = {key: url for key, url in addresses.items() if url not in ("", key)}
    ids, created = Image.ensure_in(synset.image_set_id, addresses, given)
    older = Image.objects.filter(pk__in=bulk.among({ids[key] for key in given}.difference(created)))
    stored = dict(older.values_list("key", "location"))
    moved = [key for key, location in stored.items() if location and not name_one_file(location, given[key])]
    if moved and (other := synset.image_set.synsets.visible().asked().exclude(pk=synset.pk).first()):
        raise InputError(
            f"The image {quoted(moved[0])} is at {quoted(stored[moved[0]])}, also for the synset {quoted(other)}. "
            "Give the new picture another key."
        )
    bulk.update(Image, "location", {ids[key]: given[key] for key in stored})
    images.add(synset.pk, ids.values())
    title, url = f"Add images to {synset.name}", synset.get_absolute_url()
    arguments = {"synset": synset.pk, "images": len(addresses), "new": created}
    return queueing.enqueue(KIND, synset.project, title, arguments, user=user, exclusive=True, next_url=url)


def latest(synset: Synset) -> Import | None:
    """The last upload of images for the synset, unless it was undone."""
    sources = synset.project.imports.filter(kind=Kind.PICTURES, changes__adds_to=synset.pk)
    return sources.exclude(state=State.UNDONE).select_related("job").order_by("pk").last()


def link_and_count(context: JobContext) -> None:
    """The job of `add_addresses`: pictures that were uploaded earlier may be waiting for these images."""
    asked, user = context.job.arguments, context.job.created_by
    if synset := Synset.objects.filter(pk=asked["synset"]).first():
        links = for_images(synset.project, asked.get("new", []), also=[synset.image_set_id])
        with context.atomic():
            jobs = [*links.save(user), changes.recount(synset, user=user)]
            context.finish_after(jobs, "Counting the images", images=asked["images"])
