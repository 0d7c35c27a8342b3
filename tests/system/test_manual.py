"""The manual's examples work as printed."""

import re
import subprocess
import sys
import zipfile

import numpy as np
import pytest
from PIL import Image

from tests.services import wait_for
from tests.support import ROOT
from tests.system.installation import Api

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(heading):
    section = (ROOT / "docs/tutorial.md").read_text().partition(f"## {heading}\n")[2].partition("\n## ")[0]
    blocks = re.findall(r"```(sh|python)\n(.*?)```", section, re.DOTALL)
    return [
        ["sh", "-ec", code] if language == "sh" else [sys.executable, "-c", code] for language, code in blocks
    ]


def test_the_tutorial_from_votes(site):
    commands = examples("I have votes")
    assert len(commands) == 3
    for command in commands:
        subprocess.run(command, cwd=site.folder, env=site.environment, check=True)
    assert (site.folder / "labels.csv").read_text().startswith("synset,image,label,probability")


def test_the_tutorial_from_pictures(site):
    (site.folder / "photos").mkdir()
    for number, pixels in enumerate(
        np.random.default_rng(0).integers(0, 256, (10, 16, 16, 3), dtype=np.uint8)
    ):
        Image.fromarray(pixels).save(site.folder / f"photos/{number}.png")
    site.serve()
    environment = site.environment | {
        "SERVER": site.url,
        "TOKEN": site.client().token,
        "NO_PROXY": "127.0.0.1",
    }
    start, finish = examples("I have pictures and a crowd")
    link = (
        subprocess.check_output(start, cwd=site.folder, env=environment, text=True)
        .strip("/\n")
        .split("/")[-1]
    )

    worker = Api(
        site.url,
        Api(site.url, "").post(f"collect/{link}/join/", {}, headers={"Authorization": None})["token"],
    )
    answered = 0
    while answered < 10:
        tasks = wait_for(lambda: worker.get(f"collect/{link}/next/")["tasks"], "tasks")
        worker.post(f"collect/{link}/answers/", [{"task": task["task"], "label": "cat"} for task in tasks])
        answered += len(tasks)
    subprocess.run(finish, cwd=site.folder, env=environment, check=True)
    with zipfile.ZipFile(site.folder / "pets.zip") as archive:
        assert sum("/cat/" in name and name.endswith(".png") for name in archive.namelist()) == 10


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in headings]
