import re
import sys

import pytest
from PIL import Image

from crowdweb.cli import main

FIGURES = {"imagenet-1", *(f"tag-{number}" for number in range(1, 7))}


@pytest.fixture
def reproduce(tmp_path, monkeypatch):
    def run(*arguments):
        monkeypatch.setattr(
            sys, "argv", ["crowdweb", "reproduce", "--out", str(tmp_path / "out"), *arguments]
        )
        main()
        return tmp_path / "out"

    return run


def test_the_report_and_its_figures(reproduce, capsys):
    folder = reproduce("--trials", "3")
    report = (folder / "report.md").read_text(encoding="utf-8")
    assert set(re.findall(r"\]\((.+)\.png\)", report)) == FIGURES
    for name in FIGURES:
        with Image.open(folder / f"{name}.png") as figure:
            assert len(figure.getcolors(10**6)) > 50
    assert "Every vote behind this report is simulated" in report
    assert "| 1 | 0.42 | 0.3358 | 0.3358 | **differs** |" in report
    assert "| 10 | 0.11 | 0.1125 | 0.1025 | agrees |" in report
    assert "| supervised | from the printed cells | 441 | 69.7%" in report
    assert re.search(r"\| Bishop \| majority \| 167 / \d+ \| 91% / \d+% \| 3% / \d+% \|", report)
    assert re.search(r"\| Horseshoe \| 156 \| 4 \| \d", report)
    out, err = capsys.readouterr()
    assert out == f"{folder / 'report.md'}\n"
    assert "24/24" in err


def test_svg(reproduce):
    folder = reproduce("--trials", "2", "--format", "svg")
    assert {path.stem for path in folder.glob("*.svg") if b"<svg" in path.read_bytes()} == FIGURES


def test_without_matplotlib_it_names_the_extra(reproduce, monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(SystemExit, match="the plot extra"):
        reproduce()
    assert not list(tmp_path.iterdir())


def test_one_trial_is_refused(reproduce):
    with pytest.raises(SystemExit, match="2 trials or more"):
        reproduce("--trials", "1")
