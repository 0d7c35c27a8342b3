"""Making images of the keys in a file of features that match none, so that they are labelled too."""

from crowdweb.core.jobs import queueing
from crowdweb.core.jobs.models import Job
from crowdweb.core.jobs.runner import JobContext
from crowdweb.runs.refreshing import changes
from crowdweb.synsets import images
from crowdweb.synsets.features.evidence import SynsetImages
from crowdweb.synsets.features.models import VectorSet
from crowdweb.synsets.models import Image, Synset
from crowdweb.votes import sources

#: The `imports` app's job, which gives added images the pictures that wait for them. It is queued by its name.
_LINK = "add-addresses"
_CHUNK = 5000


def add_as_images(context: JobContext, stored: VectorSet, synset: Synset) -> list[Job]:
    """Gives the synset's count, if it gained any. The file is in use already, so cancelling does not stop this."""
    if synset.snapshot is None:
        return []
    taken = set(SynsetImages(synset, synset.snapshot).row_ids(stored).tolist())
    keys = [key for pk, key in stored.rows.values_list("pk", "key") if pk not in taken]
    if not keys:
        return []
    new: list[int] = []
    for start in range(0, len(keys), _CHUNK):
        with context.turn(cleaning_up=True):
            sources.lock_project(synset.project_id)
            ids, created = Image.ensure_in(synset.image_set_id, keys[start : start + _CHUNK])
            images.add(synset.pk, ids.values())
        new += created
    user, arguments = context.job.created_by, {"synset": synset.pk, "images": len(keys), "new": new}
    with context.atomic(cleaning_up=True):
        queueing.enqueue(
            _LINK, synset.project, f"Add images to {synset.name}", arguments, user=user, exclusive=True
        )
        return [changes.recount(synset, user=user)]
