"""What the tests of synsets made by hand share. All of it goes through the REST routes."""

from crowdweb.core.jobs.models import Job
from crowdweb.synsets.models import Synset
from tests.factories import drain
from tests.web.importing import file, picture, zipped


def finish(response):
    """The job of a 202, once it is done."""
    assert response.status_code == 202, response.content
    drain()
    job = Job.objects.get(pk=response.json()["job"])
    assert job.status == "done", job.error
    return job


def create(client, project, name="cat", choices=("no", "yes"), **fields):
    response = client.post(
        f"/api/v1/projects/{project.pk}/synsets/", {"name": name, "choices": choices, **fields}
    )
    assert response.status_code == 201, response.content
    drain()
    return Synset.objects.visible().get(pk=response.json()["id"])


def pictures(*paths, seed=0):
    return zipped({path: picture(seed + number) for number, path in enumerate(paths)})


def add(client, synset, data, name="photos.zip", **fields):
    return finish(
        client.post(
            f"/api/v1/synsets/{synset.pk}/images/", {"file": file(data, name), **fields}, format="multipart"
        )
    )


def listed(client, synset):
    """Key → row."""
    return {row["image"]: row for row in client.get(f"/api/v1/synsets/{synset.pk}/images/").json()["results"]}


def shown(client, synset):
    """Key → the bytes of its stored picture, or else its address."""
    urls = {key: row["url"] for key, row in listed(client, synset).items()}
    return {key: client.get(url).getvalue() if url and "/api/" in url else url for key, url in urls.items()}
