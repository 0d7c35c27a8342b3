"""Installs into a new virtual environment and uses it. It downloads packages, so `make test` leaves it out.

INSTALL_PYTHON picks another interpreter than the one that runs the tests.
"""

import os
import re
import shutil
import subprocess
import sys

import pytest
import requests

from tests.support import ROOT
from tests.system.installation import Installation
from tests.system.votes import picture_archive, vote_file


@pytest.fixture(scope="module")
def install(tmp_path_factory):
    """`install(source, extras)` replaces Crowdweb in one new environment, and gives that environment's folder.

    PyTorch takes minutes to install, so the tests without it come first and those with it share it.
    """
    folder = tmp_path_factory.mktemp("install")
    subprocess.run([sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", folder, ROOT], check=True)
    subprocess.run(
        [os.environ.get("INSTALL_PYTHON", sys.executable), "-m", "venv", folder / "venv"], check=True
    )
    # The pip that comes with Python 3.11 refuses a git URL with no host.
    sources = {"wheel": next(folder.glob("*.whl")).as_uri(), "git": f"git+file://localhost{ROOT}"}

    def replace(source, extras=""):
        pip = [folder / "venv/bin/pip", "-q"]
        subprocess.run([*pip, "uninstall", "--yes", "crowdweb"], check=True)
        package = f"crowdweb{extras} @ {sources[source]}"
        subprocess.run(
            [*pip, "install", "--no-compile", "-c", ROOT / "requirements.lock", package], check=True
        )
        return folder / "venv"

    yield replace
    shutil.rmtree(folder)


@pytest.mark.parametrize("source", ["wheel", pytest.param("git", marks=pytest.mark.release)])
def test_a_new_installation_works(source, install, tmp_path):
    venv = install(source)
    programs = venv / "bin"
    assert list(venv.glob("lib/*/site-packages/aggregation/py.typed"))

    with Installation(tmp_path / "site", PATH=str(programs)) as site:
        (site.folder / "votes.csv").write_text("image,worker,label\na,1,yes\na,2,yes\nb,1,no\nb,2,no\n")
        rows = [line.split(",")[1:3] for line in site.run("aggregate", "votes.csv").stdout.splitlines()]
        assert rows == [["image", "label"], ["a", "yes"], ["b", "no"]]
        assert not site.home.exists()
        assert "plot" in site.run("reproduce", "--out", "report", check=False).stderr
        (site.folder / "photos.zip").write_bytes(picture_archive(["a.jpg"]))
        assert "[pixels]" in site.run("embed", "photos.zip", "--out", "features.npz", check=False).stderr

        site.serve(command="demo", migrated=False)
        browser = requests.Session()
        browser.trust_env = False
        for page in ("/sign-in/", "/api/v1/docs/"):
            files = re.findall(r'"(/static/[^"]+)"', browser.get(site.url + page).text)
            assert any(name.endswith(".css") for name in files)
            assert all(browser.get(site.url + name).ok for name in files)
        api = site.client()
        synset = api.all("synsets/")[0]
        run = api.post(f"synsets/{synset['id']}/runs/", {"method": "auto"})
        api.wait(run)
        assert api.all(f"runs/{run['run']}/disagreements/")


@pytest.mark.release
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installation_with_pixels_embeds_pictures(source, install, tmp_path):
    programs = install(source, "[pixels]") / "bin"
    with Installation(tmp_path / "site", PATH=str(programs), CROWDWEB_MODEL="") as site:
        (site.folder / "votes.csv").write_text(vote_file(6))
        (site.folder / "photos.zip").write_bytes(picture_archive(f"cat/{number}.jpg" for number in range(7)))
        rows = site.run("aggregate", "votes.csv", "--photos", "photos.zip").stdout.splitlines()[1:]
        assert [row.split(",")[1] for row in rows] == [f"cat/{number}.jpg" for number in range(7)]

        site.serve()
        api = site.client()
        project = api.new_project()
        api.load(project, site.folder / "votes.csv")
        (synset,) = api.load(project, site.folder / "photos.zip")
        api.wait(api.post(f"projects/{project}/features/"))
        api.settle(project)
        assert api.all(f"synsets/{synset['id']}/runs/")[0]["evidence"]["features"]["images"] == 6
