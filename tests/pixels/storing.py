"""Features for a test's project, stored the way users store them."""

import io

import numpy as np
from django.core.files.uploadedfile import SimpleUploadedFile

from aggregation.evidence import write_features
from crowdweb.synsets.features import vector_files
from crowdweb.synsets.features.models import Kind
from crowdweb.synsets.models import Synset
from tests.factories import drain, import_rows


def npz(features, name="features.npz"):
    buffer = io.BytesIO()
    write_features(buffer, features)
    return SimpleUploadedFile(name, buffer.getvalue())


def upload_features(project, features, name="features.npz", **options):
    """From a mapping of key to vector. Runs all that follows, and gives the job, whether or not it succeeded."""
    job = vector_files.start(project, npz(features, name), Kind.FEATURES, user=None, **options)
    drain()
    job.refresh_from_db()
    return job


def pets(project):
    """60 mapped images: even keys are cats and odd ones dogs.

    01, 03 and 05 are copies, and so are 02 and 04. 59 is like no other. There are features for a later 60 too.
    """
    random = np.random.default_rng(0)
    keys = [f"{n:02}" for n in range(61)]
    rows = [
        (key, worker, ("cat", "dog")[(n + (n > 5 and random.random() < 0.2)) % 2])
        for n, key in enumerate(keys[:60])
        for worker in "abc"
    ]
    synset = import_rows(project, rows, "pets")
    values = random.normal(size=(61, 64)) + 2 * (np.arange(61) % 2)[:, None]
    values[[3, 5, 4]] = values[[1, 1, 2]] + 0.05
    values[59] += 4 * random.normal(size=64)
    upload_features(project, dict(zip(keys, values, strict=True)))
    return Synset.objects.visible().get(pk=synset.pk)
