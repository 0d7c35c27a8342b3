# mypy: ignore-errors
"""Simulated workers who vote through a collection's link over HTTP, each in a thread.

Importing this needs no Django, so the benchmarks use it too.
"""

import csv
import io
import json
import random
import threading
import time
from collections import Counter, defaultdict
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException
from urllib.parse import urlsplit

from tests.photos import archive, key, number_of, truth
from tests.services import wait_for


def open_collection(api, images, zipped=archive, **settings):
    """A new project whose one synset has this many pictures. Gives the reply that opened the collection."""
    project = api.new_project()
    synset = api.post(f"projects/{project}/synsets/", {"name": "red", "choices": ["no", "yes"]})["id"]
    api.wait(api.post(f"synsets/{synset}/images/", files={"file": ("photos.zip", zipped(images))}))
    return api.post(f"synsets/{synset}/collections/", settings)


class Crowd:
    """Votes for the length of a `with`. Like the worker's screen, it sends a request again until it is answered."""

    def __init__(self, api, collection, workers, pause, accuracy=0.85, number_of=number_of):
        self.api, self.collection, self.pause, self.accuracy = api, collection, pause, accuracy
        self.number_of = number_of
        #: (worker, image, label), for each answer that the server acknowledged.
        self.acknowledged = []
        self.failures, self.seconds, self.waits = [], defaultdict(list), []
        self._stop = threading.Event()
        self._threads = [threading.Thread(target=self._work, args=[n], daemon=True) for n in range(workers)]

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *error):
        self._stop.set()
        for thread in self._threads:
            thread.join(None if error[0] is None else 0)

    def wait_for_more(self, answers=10):
        wanted = len(self.acknowledged) + answers
        wait_for(lambda: len(self.acknowledged) >= wanted, "answers to be acknowledged")

    def mismatches(self):
        """The acknowledged answers that are not stored exactly once, and stored votes that nobody gave."""
        sheet = self.api.request("GET", f"synsets/{self.collection['synsets'][0]}/votes/?format=csv")
        rows = csv.DictReader(io.StringIO(sheet.content.decode("utf-8-sig")))
        stored = Counter((row["worker"], row["image"], row["label"]) for row in rows)
        given = Counter(self.acknowledged)
        return list((stored - given) + (given - stored))

    def _work(self, number):
        chance, name, base = random.Random(number), f"w{number}", f"/api/v1/collect/{self.collection['link']}"
        due = time.monotonic() + chance.random() * self.pause
        time.sleep(due - time.monotonic() + 0.01)
        with (
            closing(HTTPConnection(urlsplit(self.api.url).netloc, timeout=60)) as connection,
            suppress(Refused),
        ):
            token = json.loads(self._call(connection, "join", f"{base}/join/", None, {"worker": name}))[
                "token"
            ]
            while not self._stop.is_set():
                reply = json.loads(self._call(connection, "next", f"{base}/next/", token))
                if reply["done"]:
                    return
                if not reply["tasks"]:
                    self.waits.append(name)
                    self._stop.wait(0.5)
                for task in reply["tasks"]:
                    image = self.number_of(
                        self._call(connection, "picture", urlsplit(task["picture"]).path, token)
                    )
                    due = max(due + self.pause, time.monotonic())
                    if self._stop.wait(due - time.monotonic()):
                        return
                    label = truth(image + (chance.random() >= self.accuracy))
                    self._call(
                        connection,
                        "answers",
                        f"{base}/answers/",
                        token,
                        [{"task": task["task"], "label": label}],
                    )
                    self.acknowledged.append((name, key(image), label))

    def _call(self, connection, route, path, token, body=None):
        headers = {"Content-Type": "application/json"} | (
            {"Authorization": f"Bearer {token}"} if token else {}
        )
        for _ in range(600):
            started = time.monotonic()
            try:
                connection.request("POST" if body else "GET", path, body and json.dumps(body), headers)
                response = connection.getresponse()
                content, status = response.read(), response.status
            except (OSError, HTTPException) as error:
                status = type(error).__name__
            # A kept connection could be closed by the server just as it is used again.
            connection.close()
            if status in (200, 201):
                self.seconds[route].append(time.monotonic() - started)
                return content
            self.failures.append((route, status))
            if status in (400, 401, 403, 404):
                break
            time.sleep(0.2)
        raise Refused


class Refused(Exception):
    """The worker gives up. `failures` says why."""
