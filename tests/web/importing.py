"""What the tests of importing share."""

import io
import zipfile

import numpy as np
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from PIL import Image as Pillow

from crowdweb.core.jobs.models import Job
from crowdweb.imports import undo_job, uploads
from crowdweb.imports.models import HeldPicture, Truth
from crowdweb.synsets.models import Arrays, Choice, ImageSet, Snapshot
from crowdweb.votes.models import Vote
from tests.factories import drain, images_of


def picture(seed, kind="PNG", size=(16, 16), mode="RGB", **options):
    colours = np.random.default_rng(seed).integers(0, 256, (8, 8, 3), dtype=np.uint8)
    drawn, data = Pillow.fromarray(colours).resize(size), io.BytesIO()
    (drawn.convert("I") if mode == "I;16" else drawn).convert(mode).save(data, kind, **options)
    return data.getvalue()


def zipped(files, compression=zipfile.ZIP_STORED):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", compression) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return data.getvalue()


def file(data, name="votes.csv"):
    return ContentFile(data.encode() if isinstance(data, str) else data, name=name)


def upload(project, data, name="votes.csv", kind="votes", user=None, **mapping):
    return finished(uploads.start(project, file(data, name), mapping, user=user, kind=kind))


def finished(source):
    drain()
    return type(source).objects.select_related("job").get(pk=source.pk)


def done(source):
    assert (source.status, source.job.status) == ("done", "done"), source.job.error
    return source


def refused(source):
    assert source.status == "failed"
    return source.job.error


def undo(source):
    job = undo_job.start(source, user=None)
    assert finished(source).status == "undone", Job.objects.get(pk=job.pk).error


def counted(project, name="cat"):
    """(image, worker) → label, for the votes that count."""
    synset = project.synsets.visible().filter(name=name).first()
    if synset is None:
        return {}
    votes = synset.current.load()
    rows = zip(votes.image, votes.worker, votes.choice, strict=True)
    return {(votes.images[i], votes.workers[w]): votes.choices[c] for i, w, c in rows}


def stored_files(folder=""):
    if not default_storage.exists(folder or "."):
        return set()
    folders, names = default_storage.listdir(folder)
    return {f"{folder}{name}" for name in names}.union(*(stored_files(f"{folder}{f}/") for f in folders))


def holdings(project):
    """All that an import can leave behind, seen or unseen."""
    return {
        "files": stored_files(),
        "synsets": list(project.synsets.order_by("pk").values()),
        "images": list(images_of(project).order_by("pk").values()),
        "workers": project.workers.count(),
        "pictures": project.pictures.count(),
        **{
            model.__name__: model.objects.count()
            for model in (Vote, ImageSet, HeldPicture, Choice, Snapshot, Arrays, Truth)
        },
    }


def pick(page, words):
    """Answer a preview's question by the card whose title starts with these words."""
    (radio,) = (radio for radio, card in page.context["form"].cards() if card["words"].startswith(words))
    return submit(page, option=radio.data["value"])


def submit(page, button=None, **changes):
    """Send a preview's form as a browser would, run the jobs, and give the page that followed."""
    data = {field.name: field.value() for field in page.context["form"] if field.value()}
    data |= changes | ({button: ""} if button else {})
    response = page.client.post(
        f"{page.request['PATH_INFO']}?file={page.context['file'].pk}", data, follow=True
    )
    drain()
    return response
