"""What any release stored opens whole: its data directory, and its backup on either database."""

import json
import shutil

import pytest

from tests.compatibility.freeze import RELEASES, answer
from tests.system.installation import Api, Installation


def within(old, new):
    """`new`, without the fields that later releases added."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: within(old[key], value) for key, value in new.items() if key in old}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(map(within, old, new))
    return pytest.approx(new) if isinstance(new, float) else new


@pytest.mark.parametrize("release", sorted(RELEASES.iterdir()), ids=lambda path: path.name)
@pytest.mark.parametrize("form", ["directory", "backup", "backup on PostgreSQL"])
def test_it_opens_whole_and_works_on(release, form, tmp_path, request):
    recorded = json.loads((release / "answers.json").read_text())
    database = request.getfixturevalue("postgres").environment() if "PostgreSQL" in form else {}
    # Or the sweep would prune the fixture's old runs as it ages.
    with Installation(tmp_path, CROWDWEB_KEEP_DAYS="36500", **database) as site:
        if form == "directory":
            shutil.unpack_archive(release / "home.zip", site.home)
        else:
            site.run("restore", release / "backup.zip")
        site.serve()
        api = Api(site.url, recorded["token"])
        for path, expected in recorded["answers"].items():
            assert within(expected, answer(api, path)) == expected, path

        cat = api.all("synsets/")[0]
        grown = api.load(cat["project"], "image,worker,label\nnew,late,yes\n", synset="cat")[0]
        assert (grown["votes"], grown["images"]) == (cat["votes"] + 1, cat["images"] + 1)
        assert not any(row["stale"] for row in api.all(f"synsets/{cat['id']}/labels/"))
