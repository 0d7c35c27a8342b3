# mypy: ignore-errors
"""Real PostgreSQL, Redis and S3 servers, each in a temporary folder and on a free loopback port.

with Postgres() as database: ...  # database.environment() has DATABASE_URL
python -m tests.services postgres [redis] [s3] -- COMMAND...
"""

import os
import pwd
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path

import psycopg
import pytest
import redis

from tests.support import missing


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_for(condition, what, seconds=120, every=0.05):
    """The first true value of `condition()`. The limit is generous, since only a failure reaches it."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {seconds} s for {what}.")
        time.sleep(every)
    return value


class Service:
    """`stop` and `start` may be called again inside the `with`. The port and the folder stay."""

    stop_signal = signal.SIGTERM
    #: More arguments for Popen.
    identity = {}

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix=f"crowdweb-{type(self).__name__.lower()}-"))
        self.port, self.process = free_port(), None
        try:
            self.prepare()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *error):
        self.stop()
        shutil.rmtree(self.folder, ignore_errors=True)

    def prepare(self):
        pass

    def start(self):
        log = self.folder / "log"
        with log.open("ab") as output:
            self.process = subprocess.Popen(
                self.command(), cwd=self.folder, stdout=output, stderr=output, **self.identity
            )
        wait_for(lambda: self.process.poll() is not None or self.answers(), type(self).__name__)
        assert self.process.poll() is None, log.read_text()

    def stop(self, stop_signal=None):
        if self.process:
            self.process.send_signal(stop_signal or self.stop_signal)
            self.process.wait()
            self.process = None


class Postgres(Service):
    #: A fast shutdown: it ends every session. SIGQUIT is a crash, with recovery at the next start.
    stop_signal = signal.SIGINT

    def __init__(self, **settings):
        self.settings = {"fsync": "off", "max_connections": 200} | settings
        self._databases = 0

    def prepare(self):
        debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda p: float(p.parts[-3]))
        initdb = debian[-1] if debian else shutil.which("initdb")
        if not initdb:
            missing("PostgreSQL")
        self.programs = Path(initdb).resolve().parent
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            known = {account.pw_name for account in pwd.getpwall()}
            owner = pwd.getpwnam("postgres" if "postgres" in known else "nobody")
            os.chown(self.folder, owner.pw_uid, owner.pw_gid)
            self.identity = {"user": owner.pw_uid, "group": owner.pw_gid, "extra_groups": []}
        options = ["--username=crowdweb", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync"]
        subprocess.run(
            [initdb, "data", *options], cwd=self.folder, check=True, capture_output=True, **self.identity
        )

    def command(self):
        settings = {"listen_addresses": "127.0.0.1", "port": self.port, "unix_socket_directories": ""}
        flags = [f"--{name}={value}" for name, value in (settings | self.settings).items()]
        return [self.programs / "postgres", "-D", "data", *flags]

    def answers(self):
        try:
            psycopg.connect(self.url(), connect_timeout=5).close()
        except psycopg.OperationalError:
            return False
        return True

    def url(self, database="postgres"):
        return f"postgresql://crowdweb@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        """The URL of an empty database."""
        self._databases += 1
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE crowdweb{self._databases}")
        return self.url(f"crowdweb{self._databases}")

    def environment(self):
        return {"DATABASE_URL": self.new_database()}


class Redis(Service):
    """Saves nothing, so it starts again empty."""

    def command(self):
        program = shutil.which("redis-server") or missing("Redis")
        return [program, "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]

    def answers(self):
        try:
            with self.client() as client:
                return client.ping()
        except redis.RedisError:
            return False

    def client(self):
        return redis.Redis.from_url(self.environment()["REDIS_URL"])

    def environment(self):
        return {"REDIS_URL": f"redis://127.0.0.1:{self.port}/0"}


class S3(Service):
    """moto's server. The endpoint and credentials are always given, so boto3 looks for none elsewhere."""

    def __init__(self):
        self._buckets = 0

    def command(self):
        if not all(map(find_spec, ("moto", "flask", "storages"))):
            missing("moto's S3 server")
        return [sys.executable, "-m", "moto.server", "--host", "127.0.0.1", "--port", str(self.port)]

    def answers(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def client(self):
        import boto3

        return boto3.client(
            "s3",
            endpoint_url=f"http://127.0.0.1:{self.port}",
            aws_access_key_id="test",
            aws_secret_access_key="test",
            region_name="us-east-1",
        )

    def environment(self):
        """With a new, empty bucket."""
        self._buckets += 1
        self.client().create_bucket(Bucket=f"crowdweb{self._buckets}")
        return {
            "CROWDWEB_S3_BUCKET": f"crowdweb{self._buckets}",
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.port}",
            "AWS_ACCESS_KEY_ID": "test",
            "AWS_SECRET_ACCESS_KEY": "test",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }


def main(arguments):
    kinds = {"postgres": Postgres, "redis": Redis, "s3": S3}
    split = arguments.index("--") if "--" in arguments else 0
    names, command = arguments[:split], arguments[split + 1 :]
    if not names or not command or not set(names) <= set(kinds):
        sys.exit("usage: python -m tests.services postgres|redis|s3 ... -- COMMAND ...")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    environment = dict(os.environ)
    try:
        with ExitStack() as running:
            for name in names:
                environment |= running.enter_context(kinds[name]()).environment()
            return subprocess.run(command, env=environment).returncode
    except pytest.skip.Exception as reason:
        print(f"Skipped: {reason}", file=sys.stderr)
        return 0
    except pytest.fail.Exception as reason:
        sys.exit(str(reason))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
