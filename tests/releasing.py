"""What the tests of labels and releases share."""

import csv
import io
import zipfile

import PIL.Image
from django.core.files.base import ContentFile
from django.db import connection
from django.test.utils import CaptureQueriesContext

from crowdweb.experts import experts
from crowdweb.experts.answers import resolve_answers
from crowdweb.experts.models import LabelPurpose
from crowdweb.imports.models import Upload
from crowdweb.releases import lifecycle
from crowdweb.synsets.models import Picture
from tests import factories
from tests.factories import images_of


def freeze(project, name="v1", user=None, allow_stale=False):
    release = lifecycle.start(project, name, allow_stale=allow_stale, user=user)
    factories.drain()
    release.refresh_from_db()
    assert release.frozen, release.job.error
    return release


def agreed(project, labels, name="cat"):
    """Import three workers who all give these labels, by image key."""
    return factories.import_rows(
        project, [(key, w, label) for key, label in labels.items() for w in "abc"], name
    )


def overrule(synset, user, labels):
    synset.refresh_from_db()
    experts.record(synset, user, resolve_answers(synset, list(labels.items())), LabelPurpose.REVIEW)


def give_picture(project, key, colour="teal", extension="png"):
    content = io.BytesIO()
    PIL.Image.new("RGB", (8, 8), colour).save(content, extension)
    files = {
        name: ContentFile(content.getvalue(), name=f"picture.{extension}") for name in ("file", "thumbnail")
    }
    picture = Picture.objects.create(project=project, path=key, width=8, height=8, **files)
    images = images_of(project).filter(key=key)
    images.update(picture=picture)
    for image in images:
        picture.held.create(
            upload=Upload.objects.filter(source__project=project).first(), image_set=image.image_set
        )
    return picture


def rows_of(content):
    return list(csv.DictReader(io.StringIO(content.decode(), newline="")))


def unzip(response):
    archive = zipfile.ZipFile(io.BytesIO(response.getvalue()))
    assert len(archive.namelist()) == len(set(archive.namelist()))
    return {name: archive.read(name) for name in archive.namelist()}


def walk(client, url):
    """The results of all of a list's pages."""
    results = []
    while url:
        answer = client.get(url).json()
        results += answer["results"]
        url = answer["next"]
    return results


def queries(client, url):
    with CaptureQueriesContext(connection) as captured:
        assert client.get(url).status_code == 200
    return len(captured)
