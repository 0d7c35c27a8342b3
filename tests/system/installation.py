# mypy: ignore-errors
"""Crowdweb as its users have it: a home of its own, real processes, and the REST API over HTTP."""

import hashlib
import os
import re
import secrets
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import psycopg
import requests

from tests.migrated import plain_environment, sqlite_file
from tests.services import wait_for


class Installation:
    """`with Installation(tmp_path) as site: site.serve(); api = site.client()`

    Keyword arguments are environment variables. Leaving the `with` kills whatever it started. The
    processes' output is in the folder.
    """

    def __init__(self, folder, **environment):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.home = self.folder / "home"
        self.environment = plain_environment() | {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "CROWDWEB_HOME": str(self.home),
            "XDG_CACHE_HOME": str(self.folder / "cache"),  # Or it would find the features of other runs.
            "CROWDWEB_MODEL": str(self.folder / "no-model"),  # So that no test downloads one.
            "OPENBLAS_NUM_THREADS": "1",
            "PYTHONDONTWRITEBYTECODE": "",  # Compiling takes most of a process's start.
            "AWS_EC2_METADATA_DISABLED": "true",
            **environment,
        }
        self.processes, self.url = [], None

    def __enter__(self):
        return self

    def __exit__(self, error, *details):
        for process in self.processes:
            process.kill()
            if error:
                print(f"--- {process.name}\n{process.output[-6000:]}", file=sys.stderr)

    def run(self, *arguments, check=True, **environment):
        """A `crowdweb` command, to its end."""
        done = subprocess.run(
            ["crowdweb", *map(str, arguments)],
            env=self.environment | environment,
            cwd=self.folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=600,
        )
        assert done.returncode == 0 or not check, done.stderr
        return done

    def start(self, name, command, **environment):
        log = self.folder / f"{len(self.processes)}-{name}.log"
        self.processes.append(Process(name, command, log, self.environment | environment))
        return self.processes[-1]

    def skip_migrating(self):
        """Give a new home on SQLite a database that is migrated already."""
        if "DATABASE_URL" not in self.environment and not self.home.exists():
            self.home.mkdir(mode=0o700)
            shutil.copyfile(sqlite_file(), self.home / "crowdweb.sqlite3")

    def serve(self, *arguments, command="serve", migrated=True):
        """Start `crowdweb serve` or `demo`, on the port that it had before if it is started again."""
        if migrated:
            self.skip_migrating()
        port = self.url.rpartition(":")[2] if self.url else "0"
        server = self.start(command, ["crowdweb", command, "--port", port, *arguments])
        self.url = server.wait_for_output(r"(http://\S+:\d+)/\)?\n.+\n")[1]
        return server

    @contextmanager
    def database(self):
        """A connection, for one transaction."""
        if url := self.environment.get("DATABASE_URL"):
            connection = psycopg.connect(url)
        else:
            connection = sqlite3.connect(self.home / "crowdweb.sqlite3", timeout=60)
        with closing(connection), connection:
            yield connection

    def client(self, name="operator", superuser=True):
        """A REST client for a user, who is created if need be. `crowdweb add_user` would take seconds."""
        token = f"cw_{secrets.token_urlsafe(32)}"
        digest = hashlib.sha256(token.encode()).hexdigest()
        with self.database() as database:
            database.execute(
                "INSERT INTO accounts_user (username, is_superuser, password, first_name, last_name, email, "
                f"is_staff, is_active, date_joined) VALUES ('{name}', {superuser}, '!', '', '', '', false, true, "
                "CURRENT_TIMESTAMP) ON CONFLICT DO NOTHING"
            )
            database.execute(
                "INSERT INTO accounts_token (user_id, name, digest, created) "
                f"SELECT id, 'Tests', '{digest}', CURRENT_TIMESTAMP FROM accounts_user WHERE username = '{name}'"
            )
        return Api(self.url, token)


class Process:
    def __init__(self, name, command, log, environment):
        self.name, self.log = name, log
        with log.open("wb") as output:
            self.popen = subprocess.Popen(
                command,
                env=environment,
                cwd=log.parent,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        self.pid = self.popen.pid

    @property
    def output(self):
        return self.log.read_text(errors="replace")

    def wait_for_output(self, pattern):
        def found():
            ended, match = self.popen.poll() is not None, re.search(pattern, self.output)
            assert match or not ended, f"{self.name} ended:\n{self.output}"
            return match

        return wait_for(found, f"{self.name} to print {pattern}")

    def stop(self, stop_signal=signal.SIGTERM):
        """Ask it to end, and give its exit code."""
        self.popen.send_signal(stop_signal)
        return self.popen.wait(90)

    def kill(self):
        """kill -9, with its children."""
        if self.popen.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self.pid, signal.SIGKILL)
            self.popen.wait()


class Api:
    """Paths are relative to /api/v1/. `get` and `post` give the JSON of an answer that must be a success."""

    def __init__(self, url, token):
        self.url, self.token = url, token
        self.session = requests.Session()
        self.session.trust_env = False
        # A kept connection could be closed by the server just as it is used again.
        self.session.headers.update({"Authorization": f"Bearer {token}", "Connection": "close"})

    def request(self, method, path, **options):
        url = path if path.startswith("http") else f"{self.url}/api/v1/{path}"
        return self.session.request(method, url, **{"timeout": 120} | options)

    def get(self, path, **query):
        return _json(self.request("GET", path, params=query))

    def post(self, path, json=None, **options):
        return _json(self.request("POST", path, json=json, **options))

    def all(self, path, **query):
        """The results of every page."""
        page = self.get(path, **query)
        results = page["results"]
        while page["next"]:
            page = self.get(page["next"])
            results += page["results"]
        return results

    def wait(self, job, status="done", seconds=300):
        """A job once it has ended, which must be with this status unless that is None."""
        ended = self.watch(job, lambda row: row["status"] in ("done", "failed"), seconds, every=None)
        assert status in (None, ended["status"]), ended
        return ended

    def watch(self, job, condition, seconds=300, every=0.05):
        """A job, or the answer that named it, once `condition` holds of it."""
        path = f"jobs/{job['job'] if isinstance(job, dict) else job}/"
        return wait_for(lambda: condition(row := self.get(path)) and row, path, seconds, every)

    def settle(self, project, seconds=300):
        """Wait until the project has no job queued or running."""
        path = f"projects/{project}/jobs/"
        wait_for(lambda: not self.get(path, status="pending", limit=1)["results"], path, seconds)

    def new_project(self, name="Animals"):
        return self.post("projects/", {"name": name})["id"]

    def upload(self, project, content, name="votes.csv", **fields):
        """Start an import of a path, or of text or bytes under `name`. Gives the answer, with its `job`."""
        if isinstance(content, Path):
            content, name = content.read_bytes(), content.name
        return self.post(f"projects/{project}/imports/", files={"file": (name, content)}, data=fields)

    def load(self, project, content, name="votes.csv", **fields):
        """Import a file and wait for the runs that follow. Gives the project's synsets."""
        self.wait(self.upload(project, content, name, **fields))
        self.settle(project)
        return self.all("synsets/", project=project)


def _json(response):
    assert response.ok, (
        f"{response.request.method} {response.url}: {response.status_code} {response.text[:500]}"
    )
    return response.json() if response.content else None
