"""Features for a test's project, stored the way users store them."""

import io

from django.core.files.uploadedfile import SimpleUploadedFile

from aggregation.evidence import write_features
from crowdweb.features import uploading
from crowdweb.features.models import Kind
from tests.factories import drain


def npz(features, name="features.npz"):
    buffer = io.BytesIO()
    write_features(buffer, features)
    return SimpleUploadedFile(name, buffer.getvalue())


def upload_features(project, features, name="features.npz", **options):
    """From a mapping of key to vector. Runs all that follows, and gives the job, whether or not it succeeded."""
    job = uploading.start(project, npz(features, name), Kind.FEATURES, user=None, **options)
    drain()
    job.refresh_from_db()
    return job
