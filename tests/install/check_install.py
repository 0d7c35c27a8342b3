"""Installs into a new virtual environment and uses it. It downloads packages, so only CI names this file.

INSTALL_PYTHON picks another interpreter than the one that runs the tests.
"""

import os
import re
import subprocess
import sys

import pytest
import requests

from tests.support import ROOT
from tests.system.installation import Installation


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_a_new_installation_works(source, tmp_path):
    if source == "wheel":
        subprocess.run(
            [sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", tmp_path, ROOT], check=True
        )
    package = next(tmp_path.glob("*.whl")) if source == "wheel" else f"git+{ROOT.as_uri()}"
    subprocess.run(
        [os.environ.get("INSTALL_PYTHON", sys.executable), "-m", "venv", tmp_path / "venv"], check=True
    )
    programs = tmp_path / "venv/bin"
    subprocess.run([programs / "pip", "install", "-q", "-c", ROOT / "requirements.lock", package], check=True)
    assert list(tmp_path.glob("venv/lib/*/site-packages/aggregation/py.typed"))

    with Installation(tmp_path / "site", PATH=str(programs)) as site:
        (site.folder / "votes.csv").write_text("image,worker,label\na,1,yes\na,2,yes\nb,1,no\nb,2,no\n")
        rows = [line.split(",")[1:3] for line in site.run("aggregate", "votes.csv").stdout.splitlines()]
        assert rows == [["image", "label"], ["a", "yes"], ["b", "no"]]
        assert not site.home.exists()
        assert "plot" in site.run("reproduce", "--out", "report", check=False).stderr

        site.serve(command="demo")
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
