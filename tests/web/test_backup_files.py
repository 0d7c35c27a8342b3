"""A backup tells files that are lost from those that a job is just writing or deleting."""

import io
import zipfile

import pytest
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage

from aggregation import InputError
from crowdweb.core.files import new_name
from crowdweb.server.backup import restoring, writing
from crowdweb.synsets.models import Picture

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def name(project):
    """Of a file that a row names, and the store lacks."""
    name = new_name("pictures", project.pk, ".png")
    Picture.objects.create(project=project, path="a.png", file=name, thumbnail=name, width=1, height=1)
    return name


def test_a_file_that_is_written_after_its_row_is_waited_for(name, monkeypatch):
    monkeypatch.setattr(writing.time, "sleep", lambda _: default_storage.save(name, ContentFile(b"late")))
    manifest = writing.write(output := io.BytesIO())
    assert (manifest["files"], manifest["missing"]) == (1, [])
    assert zipfile.ZipFile(output).read(f"files/{name}") == b"late"


def test_a_file_that_is_deleted_before_its_row_is_no_loss(name, monkeypatch):
    monkeypatch.setattr(writing.time, "sleep", lambda _: Picture.objects.all().delete())
    assert writing.write(io.BytesIO())["missing"] == []


def test_what_a_failed_backup_has_piped_out_does_not_restore(name, monkeypatch):
    monkeypatch.setattr(writing, "_GRACE_SECONDS", 0)
    with pytest.raises(InputError, match=name):
        writing.write(output := io.BytesIO())
    with pytest.raises(InputError, match="no backup, or a damaged one"):
        restoring.restore(output)
