"""Programs written against any release keep working."""

import copy
import json
import subprocess
import sys
from pathlib import Path

import pytest
from drf_spectacular.drainage import GENERATOR_STATS
from drf_spectacular.generators import SchemaGenerator

from tests.compatibility.breaking import breaking_changes
from tests.compatibility.surface import surface

RELEASES = sorted((Path(__file__).parent / "releases").iterdir())
LABELS = "/api/v1/synsets/{id}/labels/"
#: Breaks made on purpose, as the ends of what the tests below report. Each has an upgrade step in CHANGELOG.md.
DELIBERATE = (
    "aggregation.Result.lesson",
    "crowdweb aggregate --f",
    "parameters.cursor changed its type",
    *(
        f"{answer}.cells {change}"
        for answer in ("/runs/{id}/: 200", "/compare/{other}/: 200", "/runs/: 200.results[]")
        for change in ("is gone", "changed whether it is required")
    ),
)


def by_accident(breaks):
    return [found for found in breaks if not found.endswith(DELIBERATE)]


@pytest.fixture(scope="module")
def schema():
    GENERATOR_STATS.reset()
    generated = json.loads(json.dumps(SchemaGenerator().get_schema(public=True)))
    assert not GENERATOR_STATS, "The schema has warnings: run `crowdweb spectacular`."
    return generated


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_no_route_breaks(release, schema):
    assert by_accident(breaking_changes(json.loads((release / "openapi.json").read_text()), schema)) == []


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_no_name_or_flag_is_gone(release):
    assert by_accident(set((release / "surface.txt").read_text().splitlines()) - set(surface())) == []


def component(schema, name):
    return schema["components"]["schemas"][name]


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        (lambda s: s["paths"].pop(LABELS), "is gone"),
        (lambda s: s["paths"][LABELS]["get"]["parameters"].pop(), "is gone"),
        (lambda s: component(s, "Label")["properties"].pop("tie"), "tie is gone"),
        (lambda s: component(s, "Label")["properties"]["image"].update(type="integer"), "changed its type"),
        (lambda s: component(s, "NewLabelRequest")["properties"]["note"].update(enum=["a"]), "fewer values"),
        (lambda s: component(s, "NewLabelRequest")["required"].append("note"), "whether it is required"),
        (lambda s: component(s, "NewLabelRequest")["properties"]["note"].update(maxLength=9), "tighter"),
    ],
)
def test_breaks_are_noticed(schema, change, complaint):
    changed = copy.deepcopy(schema)
    change(changed)
    assert any(complaint in found for found in breaking_changes(schema, changed))


def test_additions_are_no_break(schema):
    changed = copy.deepcopy(schema)
    for name in ("Label", "NewLabelRequest"):
        component(changed, name)["properties"]["more"] = {"type": "string"}
    component(changed, "Label")["required"].append("more")
    component(changed, "Label")["properties"]["label"].update(nullable=True)
    component(changed, "Label")["properties"]["source"]["enum"].append("guess")
    assert breaking_changes(schema, changed) == []


def test_the_library_loads_no_django():
    code = "import sys, aggregation; print([name for name in sys.modules if name.startswith('django')])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"
