"""Embedding in the production stack, with a tiny model."""

import pytest

from tests.pixels import tiny
from tests.pixels.storing import npz
from tests.services import wait_for
from tests.system.installation import Api, Installation
from tests.system.stack import Stack
from tests.system.votes import vote_file

pytestmark = pytest.mark.release

IMAGES = 400


@pytest.fixture
def stack(tmp_path, postgres, redis):
    settings = {"CROWDWEB_JOB_LOST_SECONDS": "8", "OMP_NUM_THREADS": "1"}
    settings["CROWDWEB_MODEL"] = str(tiny.save_model(tmp_path / "tiny"))
    with Stack(tmp_path / "stack", **postgres.migrated(), **redis.environment(), **settings) as stack:
        yield stack.up()


def test_celery_workers_finish_an_upload_after_a_kill_and_a_backup_carries_it_all(stack, tmp_path):
    api = stack.client()
    project = api.new_project()
    cat, dog = sorted(api.load(project, vote_file(IMAGES, ("cat", "dog"))), key=lambda synset: synset["name"])
    api.load(project, tiny.zipped({f"cat/{n}.jpg": tiny.picture(n) for n in range(IMAGES)}), "photos.zip")
    features = npz({f"dog/{n}.jpg": [n % 3, n / 7] for n in range(IMAGES)}).read()
    api.wait(
        api.post(f"projects/{project}/features/", files={"file": ("f.npz", features)}, data={"synset": "dog"})
    )
    api.wait(
        api.post(f"synsets/{dog['id']}/predictions/", files={"file": ("p.csv", "image,yes\ndog/1.jpg,.9")})
    )

    first = stack.service["bulk"]
    stack.launch("bulk")
    job = api.post(f"projects/{project}/features/")
    wait_for(lambda: api.get(f"jobs/{job['job']}/")["progress"] > 0, "the first pictures", every=0.02)
    first.kill()
    assert api.wait(job)["result"]["pictures"] == IMAGES
    api.settle(project)

    def evidence(api):
        for synset in (cat, dog):
            run = api.post(f"synsets/{synset['id']}/runs/", {"method": "auto"})
            api.wait(run)
            yield api.get(f"runs/{run['run']}/")["evidence"], api.all(f"synsets/{synset['id']}/labels/")

    before = list(evidence(api))
    assert [{name: seen["images"] for name, seen in record.items()} for record, _ in before] == [
        {"features": IMAGES},
        {"features": IMAGES, "predictions": 1},
    ]
    stack.run("backup", tmp_path / "backup.zip")
    with Installation(tmp_path / "restored", CROWDWEB_MODEL=str(tmp_path / "tiny")) as restored:
        restored.run("restore", tmp_path / "backup.zip")
        restored.serve()
        other = Api(restored.url, api.token)
        assert list(evidence(other)) == before
        assert len(other.all(f"synsets/{cat['id']}/similar/", image="cat/1.jpg")) == 12
