"""The manual's examples work as printed."""

import re
import subprocess
import sys

import pytest

from tests.support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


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
