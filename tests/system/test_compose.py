"""docker-compose.yml: as Compose reads it, and with its commands run as plain processes."""

import io
import json
import os
import re
import shutil
import subprocess
import zipfile

import pytest
import requests
import yaml

from tests.support import ROOT, missing
from tests.system.stack import SERVICES, Stack
from tests.system.votes import picture_archive, vote_file

SECRETS = {"CROWDWEB_SECRET_KEY": "key", "POSTGRES_PASSWORD": "password"}


def compose_config(**environment):
    if shutil.which("docker-compose"):
        program = ["docker-compose"]
    elif shutil.which("docker") and not subprocess.run(["docker", "compose"], capture_output=True).returncode:
        program = ["docker", "compose"]
    else:
        missing("docker-compose")
    return subprocess.run(
        [*program, "--env-file", ".env.example", "config"],
        cwd=ROOT,
        env={name: os.environ[name] for name in ("PATH", "HOME")} | environment,
        capture_output=True,
        text=True,
    )


def test_compose_accepts_the_file():
    done = compose_config(**SECRETS)
    assert done.returncode == 0, done.stderr
    services = yaml.safe_load(done.stdout)["services"]
    assert [name for name, service in services.items() if "ports" in service] == ["web"]
    assert all("healthcheck" in services[name] for name in ("web", "postgres", "redis"))
    assert (
        services["bulk"]["environment"]["DATABASE_URL"] == "postgresql://crowdweb:password@postgres/crowdweb"
    )


@pytest.mark.parametrize("name", SECRETS)
def test_no_secret_has_a_default(name):
    done = compose_config(**SECRETS | {name: ""})
    assert done.returncode != 0 and name in done.stderr


def test_compose_passes_on_every_setting_and_the_manual_explains_it():
    source = "".join(
        p.read_text() for name in ("aggregation", "crowdweb") for p in (ROOT / name).rglob("*.py")
    )
    settings = set(re.findall(r'"(CROWDWEB_\w+)"', source))
    assert settings - set(SERVICES["web"]["environment"]) == {"CROWDWEB_HOME"}
    assert settings <= set(re.findall(r"\w+", (ROOT / "docs/deployment.md").read_text()))


def test_the_services_work_together_with_no_shared_disk(tmp_path, postgres, redis, s3):
    with Stack(tmp_path, **postgres.environment(), **redis.environment(), **s3.environment()) as stack:
        api = stack.up().client()
        probe = [
            word.replace("http://127.0.0.1:8000", stack.url)
            for word in SERVICES["web"]["healthcheck"]["test"]
        ]
        assert stack.start("probe", probe[1:]).popen.wait() == 0
        assert requests.get(f"{stack.url}/static/crowdweb.css").ok

        project = api.new_project()
        cat, _ = api.load(project, vote_file(20, ["cat", "dog"]))
        api.load(project, picture_archive(f"cat/{number}.jpg" for number in range(20)), "pictures.zip")
        run = api.post(f"synsets/{cat['id']}/runs/", {"method": "sens-spec"})
        api.wait(run)
        folders = api.request("GET", f"synsets/{cat['id']}/labels/?format=zip").content
        assert sum(name.endswith(".jpg") for name in zipfile.ZipFile(io.BytesIO(folders)).namelist()) == 20
        assert s3.client().list_objects_v2(Bucket=stack.environment["CROWDWEB_S3_BUCKET"])["KeyCount"]
        assert not list(tmp_path.glob("home*/*"))

        invitation = api.post(f"projects/{project}/invitations/", {"role": "viewer"})
        link = invitation["link"]
        request = requests.get(link).headers["X-Request-ID"]

        logs = {}
        for name in ("web", "interactive", "bulk", "sweep"):
            assert stack.service[name].stop() == 0
            output = stack.service[name].output
            assert api.token not in output and invitation["secret"] not in output
            # Celery prints this by itself, on standard output.
            output = output.replace("\nworker: Warm shutdown (MainProcess)\n", "")
            logs[name] = [json.loads(line) for line in output.splitlines()]
            assert {line["level"] for line in logs[name]} <= {"info"}
        assert [line["status"] for line in logs["web"] if line.get("request") == request] == [200]
        assert [(line["job"], line["message"]) for line in logs["interactive"]][-1] == (
            run["job"],
            "Job done",
        )
