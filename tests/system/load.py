# mypy: ignore-errors
"""Keeping a server busy while a fault strikes, and checking afterwards that nothing was lost."""

import threading
import time
from collections import Counter
from contextlib import closing, contextmanager, suppress

import psycopg
import requests

from tests.services import wait_for
from tests.system.installation import Api


class Expert:
    """Labels one image after another, in the background, for the length of a `with`."""

    def __init__(self, api, synset, images, pause=0.1):
        self.api, self.path = Api(api.url, api.token), f"synsets/{synset['id']}/expert-labels/"
        self.images, self.pause = images, pause
        self.acknowledged, self.failures, self.seconds = [], [], []
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._label, daemon=True)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *error):
        self._stop.set()
        self._thread.join()

    def _label(self):
        for image in self.images:
            started = time.monotonic()
            try:
                status = self.api.request(
                    "POST", self.path, json=[{"image": image, "label": "yes"}]
                ).status_code
            except requests.RequestException as error:
                status = type(error).__name__
            self.seconds.append(time.monotonic() - started)
            if status == 200:
                self.acknowledged.append(image)
            else:
                self.failures.append(status)
            if self._stop.wait(self.pause):
                return

    def wait_for_more(self, labels=3):
        wanted = len(self.acknowledged) + labels
        wait_for(lambda: len(self.acknowledged) >= wanted, "labels to be accepted")

    def lost(self):
        """The acknowledged labels that the server does not hold exactly once."""
        stored = Counter(label["image"] for label in self.api.all(self.path, limit=5000))
        return [image for image in self.acknowledged if stored[image] != 1]


class Feed:
    """Sends one vote after another, each by a new worker, for the length of a `with`.

    Like any careful client, it sends a vote again until it gets an answer.
    """

    def __init__(self, api, project, synset, images):
        self.api, self.path = Api(api.url, api.token), f"projects/{project}/votes/?synset={synset}"
        self.images = images
        self.workers, self.replies, self.refusals = [], [], []
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._send, daemon=True)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, error, *details):
        self._stop.set()
        self._thread.join(0 if error else None)

    def _send(self):
        while not self._stop.wait(0.1):
            number = len(self.workers)
            vote = {"image": self.images[number], "worker": f"live{number}", "label": "yes"}
            reply = wait_for(lambda: self._post(vote), "an answer", every=0.2)[0]  # noqa: B023
            if reply.status_code == 202:
                self.workers.append(vote["worker"])
                self.replies.append(reply.json())
            else:
                self.refusals.append(reply.text)

    def _post(self, vote):
        with suppress(requests.RequestException):
            return [self.api.request("POST", self.path, json=[vote])]

    def wait_for_more(self, votes=3):
        wanted = len(self.replies) + votes
        wait_for(lambda: len(self.replies) >= wanted, "votes to be accepted")


def query(site, statement, *parameters):
    """One value from an installation's database."""
    with site.database() as connection:
        return connection.execute(statement, parameters).fetchone()[0]


@contextmanager
def stalled_at(site, table):
    """Makes every write to a table wait, so that a job is caught half way however slow the machine is.

    Gives a function that returns once one does wait.
    """
    waiting = "SELECT count(*) FROM pg_locks WHERE relation = %s::regclass AND NOT granted"
    with closing(psycopg.connect(site.environment["DATABASE_URL"])) as connection:
        connection.execute(f"LOCK TABLE {table} IN SHARE MODE")
        yield lambda: wait_for(lambda: query(site, waiting, table), f"a write to {table}", every=0.2)
