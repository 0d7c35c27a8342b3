"""Test data, made the way users make it."""

import csv
import io
import threading
from datetime import UTC, datetime

from django.core.files.base import ContentFile

from aggregation import simulation
from crowdweb.core.jobs import runner
from crowdweb.core.jobs.models import Job, Status
from crowdweb.imports import uploads
from crowdweb.runs import scheduler
from crowdweb.runs.models import Run
from crowdweb.synsets.models import Image, Synset

# Browser tests also drain in the background. Without turns, a test would go on while its job runs there.
_draining = threading.RLock()


def drain():
    """Run every queued job here and now, and those that they queue."""
    queued = Job.objects.filter(status=Status.QUEUED).order_by("pk")
    with _draining:
        while any(map(runner.execute, queued.values_list("pk", flat=True))):
            pass


def images_of(project):
    return Image.objects.filter(image_set__project=project)


def confused_crowd(images=120, workers=12, seed=1):
    return simulation.confusing(images=images, workers=workers, true=0.3, look_alikes=0.3, seed=seed)


def to_csv(rows, header=("image", "worker", "label")):
    text = io.StringIO()
    csv.writer(text).writerows([header, *rows])
    return text.getvalue()


def crowd_csv(crowd):
    votes = crowd.votes
    rows = (
        (votes.images[i], votes.workers[w], votes.choices[c], datetime.fromtimestamp(t, UTC).isoformat(), s)
        for i, w, c, t, s in zip(
            votes.image, votes.worker, votes.choice, votes.time, votes.seconds, strict=True
        )
    )
    return to_csv(rows, ("image", "worker", "label", "time", "seconds"))


def truth_of(crowd):
    return {key: crowd.votes.choices[i] for key, i in zip(crowd.votes.images, crowd.truth, strict=True)}


def import_text(project, text, name="votes.csv", user=None, **mapping):
    """Import a file and run what follows. Returns the Import, whether or not its job succeeded."""
    source = uploads.start(project, ContentFile(text.encode(), name=name), mapping, user=user)
    drain()
    source.refresh_from_db()
    source.job.refresh_from_db()
    return source


def import_rows(project, rows, name="cat"):
    """A synset from (image, worker, label) rows."""
    return _synset_of(import_text(project, to_csv(rows), synset=name))


def import_crowd(project, crowd, name="cat"):
    return _synset_of(import_text(project, crowd_csv(crowd), synset=name))


def _synset_of(source):
    assert source.job.status == Status.DONE, source.job.error
    return Synset.objects.visible().get(imports=source)


def run(synset, method, **parameters):
    """A finished run."""
    started = scheduler.start(synset, method, parameters, user=None)
    drain()
    finished = Run.objects.whole().get(pk=started.pk)
    assert finished.job.status == Status.DONE, finished.job.error
    return finished
