# mypy: ignore-errors
"""The services of docker-compose.yml as plain processes, with the very commands that the file gives them."""

import re
import secrets
import shlex

import requests
import yaml

from tests.services import free_port, wait_for
from tests.support import ROOT
from tests.system.installation import Installation

SERVICES = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]


def postgres_settings():
    """Those that the file gives PostgreSQL."""
    return dict(re.findall(r"-c (\w+)=(\S+)", SERVICES["postgres"]["command"]))


class Stack(Installation):
    """Give it DATABASE_URL and REDIS_URL. With S3 as well, no two of its processes share a home."""

    def __init__(self, folder, **environment):
        defaults = {
            name: default[1]
            for name, value in SERVICES["web"]["environment"].items()
            if (default := re.fullmatch(r"\$\{\w+:-(.*)\}", value or ""))
        }
        address = f"127.0.0.1:{free_port()}"
        own = {"CROWDWEB_SECRET_KEY": secrets.token_hex(32), "GUNICORN_CMD_ARGS": f"--bind={address}"}
        # The image has a user of its own, and the tests may be run by root.
        own["PYTHONWARNINGS"] = "ignore:You're running the worker with superuser privileges"
        super().__init__(folder, **defaults | own | environment)
        self.url = f"http://{address}"
        #: The latest process of each service.
        self.service = {}

    def up(self, *names):
        """Migrate, then start these services; by default, all of Crowdweb's."""
        self.skip_migrating()
        migrate = self.launch("migrate")
        assert migrate.popen.wait(300) == 0, migrate.output
        for name in names or ("web", "interactive", "bulk", "sweep"):
            self.launch(name)
        self.wait_until_ready()
        return self

    def launch(self, name, **environment):
        if "CROWDWEB_S3_BUCKET" in self.environment:
            environment["CROWDWEB_HOME"] = str(self.folder / f"home-{len(self.processes)}")
        self.service[name] = self.start(name, shlex.split(SERVICES[name]["command"]), **environment)
        return self.service[name]

    def wait_until_ready(self):
        def ready():
            assert self.service["web"].popen.poll() is None, self.service["web"].output
            try:
                return requests.get(f"{self.url}/readyz", timeout=60).ok
            except requests.ConnectionError:
                return False

        wait_for(ready, "/readyz", every=0.2)
