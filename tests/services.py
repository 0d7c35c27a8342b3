# mypy: ignore-errors
"""Real PostgreSQL, Redis and S3 servers, each in a temporary folder and on a free loopback port.

with Postgres() as database: ...  # database.environment() has DATABASE_URL
python -m tests.services postgres [redis] [s3] -- COMMAND...
"""

import json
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
from functools import cached_property, partial
from importlib.util import find_spec
from pathlib import Path

import psycopg
import pytest
import redis

from tests.migrated import migrate
from tests.support import missing


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_for(condition, what, seconds=120, every=None):
    """The first true value of `condition()`. The limit is generous, since only a failure reaches it.

    By default it asks ever less often, since asking takes the processor from what is waited for.
    """
    start = time.monotonic()
    while not (value := condition()):
        if (waited := time.monotonic() - start) > seconds:
            raise TimeoutError(f"Waited {seconds} s for {what}.")
        time.sleep(every or min(0.05 + waited / 10, 0.5))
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

    def give_up_root(self):
        """PostgreSQL and PgBouncer refuse to run as root."""
        if os.geteuid() == 0:
            known = {account.pw_name for account in pwd.getpwall()}
            owner = pwd.getpwnam("postgres" if "postgres" in known else "nobody")
            os.chown(self.folder, owner.pw_uid, owner.pw_gid)
            self.identity = {"user": owner.pw_uid, "group": owner.pw_gid, "extra_groups": []}

    def answers(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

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
        self.give_up_root()
        options = ["--username=crowdweb", "--auth=trust", "--encoding=UTF8", "--locale=C.UTF-8", "--no-sync"]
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

    def new_database(self, template="template1"):
        """The URL of a new database, which by default has no tables."""
        self._databases += 1
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE crowdweb{self._databases} TEMPLATE {template}")
        return self.url(f"crowdweb{self._databases}")

    def environment(self):
        return {"DATABASE_URL": self.new_database()}

    def migrated(self):
        """As `environment`, with Crowdweb's tables in place."""
        return {"DATABASE_URL": self.new_database(self._migrated_template)}

    @cached_property
    def _migrated_template(self):
        url = self.new_database()
        migrate(self.folder / "home", DATABASE_URL=url)
        return url.rpartition("/")[2]


class PgBouncer(Service):
    """In transaction mode. It wipes a connection after each transaction, so nothing can rely on a session."""

    stop_signal = signal.SIGKILL

    def __init__(self, postgres):
        self.postgres = postgres

    def prepare(self):
        self.give_up_root()
        (self.folder / "users").write_text('"crowdweb" ""\n')
        (self.folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={self.postgres.port}\n[pgbouncer]\n"
            f"listen_addr = 127.0.0.1\nlisten_port = {self.port}\nunix_socket_dir =\n"
            "auth_type = trust\nauth_file = users\npool_mode = transaction\nserver_reset_query_always = 1\n"
        )

    def command(self):
        program = shutil.which("pgbouncer") or shutil.which("/usr/sbin/pgbouncer") or missing("PgBouncer")
        return [program, "pgbouncer.ini"]

    def environment(self):
        return {
            "DATABASE_URL": self.postgres.new_database().replace(f":{self.postgres.port}/", f":{self.port}/")
        }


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


class SecureRedis(Service):
    """Speaks only TLS, with a certificate for 127.0.0.1 that it signed itself."""

    def prepare(self):
        self.certificate = self.folder / "cert.pem"
        request = "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=test"
        command = [shutil.which("openssl") or missing("OpenSSL"), *request.split()]
        command += ["-addext", "subjectAltName=IP:127.0.0.1"]
        subprocess.run(command, cwd=self.folder, check=True, capture_output=True)

    def command(self):
        program = shutil.which("redis-server") or missing("Redis")
        tls = f"--tls-port {self.port} --tls-cert-file cert.pem --tls-key-file key.pem --tls-auth-clients no"
        return [program, "--bind", "127.0.0.1", "--port", "0", "--save", "", *tls.split()]


class S3(Service):
    """moto's server. The endpoint and credentials are always given, so boto3 looks for none elsewhere."""

    def __init__(self):
        self._buckets = 0

    def command(self):
        if not all(map(find_spec, ("moto", "flask", "storages"))):
            missing("moto's S3 server")
        return [sys.executable, "-m", "moto.server", "--host", "127.0.0.1", "--port", str(self.port)]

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


class SeaweedFS(S3):
    """A real S3 server. Crowdweb's key may do only what `policy` allows."""

    stop_signal = signal.SIGKILL

    def __init__(self, policy):
        super().__init__()
        self.policy = policy

    def prepare(self):
        def user(name, **rights):
            return {"name": name, "credentials": [{"accessKey": name, "secretKey": name}], **rights}

        users = [user("test", actions=["Admin"]), user("crowdweb", policyNames=["files"])]
        (self.folder / "s3.json").write_text(json.dumps({"identities": users}))
        policies = [{"name": "files", "document": json.loads(self.policy)}]
        signing = {"signingKey": "a" * 44, "issuer": "test", "tokenDuration": "1h", "maxSessionLength": "1h"}
        rules = {"sts": signing, "policy": {"defaultEffect": "Deny"}, "policies": policies}
        (self.folder / "iam.json").write_text(json.dumps(rules))

    def command(self):
        settings = {"dir": ".", "ip": "127.0.0.1", "ip.bind": "127.0.0.1", "master.telemetry": "false"}
        for part in ("master", "volume", "filer", "s3"):
            settings |= {f"{part}.port": free_port(), f"{part}.port.grpc": free_port()}
        settings |= {"s3": "true", "s3.port": self.port, "s3.port.iceberg": 0, "s3.config": "s3.json"}
        settings |= {
            "s3.iam.config": "iam.json",
            "s3.localSocket": "s3.sock",
            "filer.localSocket": "filer.sock",
        }
        settings |= {"master.volumeSizeLimitMB": 64, "volume.max": 64, "volume.minFreeSpace": 0}
        program = shutil.which("weed") or missing("SeaweedFS")
        return [program, "server", *(f"-{name}={value}" for name, value in settings.items())]

    def environment(self):
        return super().environment() | {"AWS_ACCESS_KEY_ID": "crowdweb", "AWS_SECRET_ACCESS_KEY": "crowdweb"}


def main(arguments):
    # Tests roll back, so autovacuum would find every table empty, and queries would be planned for that.
    kinds = {"postgres": partial(Postgres, autovacuum="off"), "redis": Redis, "s3": S3}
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
