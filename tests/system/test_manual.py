"""The manual's examples work as printed."""

import csv
import io
import re
import subprocess
import sys

import pytest

from tests import factories
from tests.support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_api_client(site):
    crowd = factories.confused_crowd()
    (site.folder / "votes.csv").write_text(factories.crowd_csv(crowd))
    (site.folder / "answers.csv").write_text(
        factories.to_csv(factories.truth_of(crowd).items(), ("image", "label"))
    )
    site.serve()
    command = [
        sys.executable,
        ROOT / "docs/client.py",
        site.url,
        site.client().token,
        "votes.csv",
        "answers.csv",
    ]
    rows = list(csv.DictReader(io.StringIO(subprocess.check_output(command, cwd=site.folder, text=True))))
    assert [row["image"] for row in rows] == list(crowd.votes.images)
    assert sum(row["source"] == "expert" for row in rows) == 32


def test_the_tutorial_without_a_server(site):
    text = (ROOT / "docs/tutorial.md").read_text().partition("## Without a server")[2]
    blocks = re.findall(r"```(sh|python)\n(.*?)```", text, re.DOTALL)
    assert {language for language, _ in blocks} == {"sh", "python"}
    for language, code in blocks:
        command = ["sh", "-ec", code] if language == "sh" else [sys.executable, "-c", code]
        subprocess.run(command, cwd=site.folder, env=site.environment, check=True)
    assert (site.folder / "labels.csv").read_text().startswith("synset,image,label,probability")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in headings]
