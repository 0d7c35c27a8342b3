"""`crowdweb backup` and `restore`, as commands."""

import json
import shutil
import sqlite3
import subprocess
import zipfile
from contextlib import closing
from types import SimpleNamespace

import pytest

from tests.system.installation import Api, Installation
from tests.system.load import Expert, stalled_at
from tests.system.votes import VOTES_PER_IMAGE, picture_archive, vote_file

ODD_KEY = "=ü 猫\t\\N,'.jpg"


def contents(archive):
    """Each table's rows, and each file's bytes."""
    with zipfile.ZipFile(archive) as members:
        return {
            name: [row for line in members.open(name) for row in json.loads(line)]
            if name.startswith("tables/")
            else members.read(name)
            for name in members.namelist()
            if name != "manifest.json"
        }


def rewritten(archive, target, change):
    """A copy of an archive, after `change` has edited its members and its manifest."""
    with zipfile.ZipFile(archive) as source:
        members = {name: source.read(name) for name in source.namelist()}
    manifest = json.loads(members.pop("manifest.json"))
    change(members, manifest)
    with zipfile.ZipFile(target, "w") as copy:
        for name, data in (members | {"manifest.json": json.dumps(manifest)}).items():
            copy.writestr(name, data)
    return target


def seen_by(api, synset):
    downloads = ("labels/?format=csv", "labels/?release=v1&format=csv")
    return [
        *(api.request("GET", f"synsets/{synset}/{path}").text for path in downloads),
        *(api.all(f"synsets/{synset}/{name}/") for name in ("expert-labels", "runs", "audits")),
    ]


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """An installation on SQLite with something of everything, and its backup."""
    with Installation(tmp_path_factory.mktemp("original")) as site:
        server, api = site.serve(), site.client()
        project = api.new_project()
        (cat,) = api.load(project, vote_file(200) + f'cat,"{ODD_KEY}",w1,yes\n')
        api.load(project, picture_archive(["cat/0.jpg", "cat/1.jpg"]), "pictures.zip")
        api.post(f"synsets/{cat['id']}/expert-labels/", [{"image": ODD_KEY, "label": "no", "note": "a\\b\n"}])
        run = api.post(f"synsets/{cat['id']}/runs/", {"method": "sens-spec"})
        api.wait(run)
        api.post(f"synsets/{cat['id']}/audits/", {"run": run["run"]})
        api.wait(api.post(f"projects/{project}/releases/", {"name": "v1"}))
        deleted = api.new_project("Deleted")
        with closing(sqlite3.connect(site.home / "crowdweb.sqlite3", timeout=60)) as database, database:
            database.execute("DELETE FROM accounts_member WHERE project_id = ?", [deleted])
            database.execute("DELETE FROM accounts_project WHERE id = ?", [deleted])
        api.settle(project)
        site.run("backup", "backup.zip")
        seen = seen_by(api, cat["id"])
        server.stop()
        return SimpleNamespace(
            site=site,
            archive=site.folder / "backup.zip",
            token=api.token,
            cat=cat,
            seen=seen,
            deleted=deleted,
        )


def test_from_sqlite_to_postgres_and_s3_and_back(original, tmp_path, postgres, s3, site):
    assert original.archive.stat().st_mode & 0o077 == 0
    with Installation(tmp_path / "moved", **postgres.environment(), **s3.environment()) as moved:
        moved.run("migrate")
        moved.run("restore", original.archive)
        piped = subprocess.run(["crowdweb", "backup", "-"], env=moved.environment, capture_output=True)
        moved.serve()
        api = Api(moved.url, original.token)
        assert seen_by(api, original.cat["id"]) == original.seen
        assert api.new_project() == original.deleted + 1
        assert len(api.load(original.cat["project"], vote_file(20, ["dog"]))) == 2

    subprocess.run(["crowdweb", "restore", "-"], env=site.environment, input=piped.stdout, check=True)
    site.run("backup", "again.zip")
    assert contents(site.folder / "again.zip") == contents(original.archive)
    assert any(name.startswith("files/") for name in contents(original.archive))
    site.serve()
    assert Api(site.url, original.token).new_project() == original.deleted + 1


def test_a_move_to_postgres_may_keep_its_home(original, site, postgres):
    shutil.copytree(original.site.home, site.home)
    files = sorted((site.home / "files").rglob("*"))
    refused = site.run("restore", original.archive, check=False)
    assert refused.returncode == 1 and "not empty" in refused.stderr
    site.run("restore", original.archive, **postgres.environment())
    assert sorted((site.home / "files").rglob("*")) == files


def test_a_backup_is_of_one_moment_while_the_server_works(tmp_path, postgres, site):
    with Installation(tmp_path / "busy", **postgres.environment()) as busy:
        busy.serve()
        api = busy.client()
        project = api.new_project()
        (cat,) = api.load(project, vote_file(2000))
        with stalled_at(busy, "synsets_block") as reached:
            job = api.upload(project, vote_file(300, ["dog"]))
            reached()
            with Expert(api, cat, [f"cat/{number}.jpg" for number in range(2000)], pause=0) as expert:
                expert.wait_for_more()
                before = len(expert.acknowledged)
                busy.run("backup", tmp_path / "backup.zip")
        assert not expert.failures

    tables = contents(tmp_path / "backup.zip")
    assert (
        before
        <= len(tables["tables/experts_expertlabel.jsonl"])
        == len(tables["tables/experts_verdict.jsonl"])
    )
    site.run("restore", tmp_path / "backup.zip")
    site.environment["CROWDWEB_JOB_LOST_SECONDS"] = "8"
    site.serve()
    restored = Api(site.url, api.token)
    restored.wait(job)
    assert restored.all("synsets/")[1]["votes"] == 300 * VOTES_PER_IMAGE


def test_on_sqlite_too_a_backup_is_of_one_moment(site):
    site.serve()
    api = site.client()
    (cat,) = api.load(api.new_project(), vote_file(2000))
    with Expert(api, cat, [f"cat/{number}.jpg" for number in range(2000)], pause=0) as expert:
        expert.wait_for_more()
        site.run("backup", "backup.zip")
    tables = contents(site.folder / "backup.zip")
    assert 0 < len(tables["tables/experts_expertlabel.jsonl"]) == len(tables["tables/experts_verdict.jsonl"])
    assert not expert.failures


def test_an_older_backup_is_migrated_forward(site, tmp_path):
    with Installation(tmp_path / "old") as old:
        old.run("migrate", "accounts", "0001")
        with closing(sqlite3.connect(old.home / "crowdweb.sqlite3")) as database, database:
            database.execute(
                "INSERT INTO accounts_user (username, password, is_superuser, first_name, last_name, email, "
                "is_staff, is_active, date_joined) VALUES ('admin', '!', 1, '', '', '', 0, 1, '2020-01-01')"
            )
        old.run("backup", tmp_path / "old.zip")
    assert "tables/synsets_synset.jsonl" not in contents(tmp_path / "old.zip")
    site.run("migrate")
    site.run("restore", tmp_path / "old.zip")
    site.run("migrate", "--check")
    assert "already exists" in site.run("add_user", "admin").stdout


def lose_a_table(members, manifest):
    del members["tables/synsets_block.jsonl"]


def lose_rows(members, manifest):
    members["tables/synsets_worker.jsonl"] = b""


def dangle(members, manifest):
    members["tables/synsets_image.jsonl"], manifest["tables"]["synsets_image"]["rows"] = b"", 0


def leave_the_store(members, manifest):
    members["files/../outside"] = b""
    manifest["files"] += 1


def test_a_bad_archive_restores_nothing(original, site, tmp_path):
    def changed(change):
        return rewritten(original.archive, tmp_path / "changed.zip", change).read_bytes()

    whole = changed(lambda members, manifest: None)
    last_picture = whole.rindex(
        contents(original.archive)[max(n for n in contents(original.archive) if n < "g")]
    )
    cases = [
        (whole[: len(whole) // 2], "damaged"),
        (whole[:last_picture] + b"?" + whole[last_picture + 1 :], "Bad CRC"),
        (changed(lose_a_table), "damaged"),
        (changed(lose_rows), "lacks rows"),
        (changed(dangle), "refused"),
        (changed(leave_the_store), "damaged"),
        (changed(lambda _, manifest: manifest.update(format=2)), "newer Crowdweb"),
        (
            changed(lambda _, manifest: manifest["migrations"].append(["jobs", "9999_later"])),
            "newer Crowdweb",
        ),
    ]
    for content, reason in cases:
        (tmp_path / "bad.zip").write_bytes(content)
        refused = site.run("restore", tmp_path / "bad.zip", check=False)
        assert refused.returncode == 1 and reason in refused.stderr and refused.stderr.count("\n") == 1
    assert {path.name for path in site.home.rglob("*") if path.is_file()} == {
        "crowdweb.sqlite3",
        "secret-key",
    }
    with closing(sqlite3.connect(site.home / "crowdweb.sqlite3")) as database:
        assert not database.execute("SELECT name FROM sqlite_master").fetchall()


def test_backup_replaces_only_a_backup_and_only_with_a_whole_one(original, site):
    assert "nothing to back up" in site.run("backup", "backup.zip", check=False).stderr
    assert [path.name for path in site.folder.iterdir()] == ["home"]
    shutil.copytree(original.site.home, site.home, dirs_exist_ok=True)
    assert "is not a backup" in site.run("backup", site.home / "crowdweb.sqlite3", check=False).stderr

    lost = next(name for name in contents(original.archive) if name.startswith("files/"))
    (site.home / lost).unlink()
    shutil.copy(original.archive, site.folder)
    refused = site.run("backup", "backup.zip", check=False)
    assert refused.returncode == 1 and lost.removeprefix("files/") in refused.stderr
    assert (site.folder / "backup.zip").read_bytes() == original.archive.read_bytes()
    assert sorted(path.name for path in site.folder.iterdir()) == ["backup.zip", "home"]

    assert "without 1 missing" in site.run("backup", "partial.zip", "--allow-missing").stderr
    assert contents(site.folder / "partial.zip").keys() == contents(original.archive).keys() - {lost}
    restored = site.run("restore", "partial.zip", CROWDWEB_HOME=str(site.folder / "new"))
    assert "without 1 missing" in restored.stderr
