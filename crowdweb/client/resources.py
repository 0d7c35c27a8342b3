"""The server, a project and a synset. A call that starts a job returns once that job is done."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

from aggregation import InputError
from aggregation.readers import as_text
from crowdweb.client import files
from crowdweb.client.connection import Connection, Json, ServerError

_LABEL_COLUMNS = ("image", "label", "probability", "source", "majority", "votes")
_VOTE_COLUMNS = ("synset", "image", "worker", "label")


class Client(Connection):
    """`get`, `post`, `results`, `download` and `wait` reach any route that has no method of its own."""

    def __repr__(self) -> str:
        return f"<Client of {self.url}>"

    def projects(self) -> list["Project"]:
        return [Project(self, row["id"], row["name"]) for row in self.results("projects/")]

    def project(self, which: int | str) -> "Project":
        """By its id or its name."""
        return _one(self.projects(), which, "project")

    def create_project(self, name: str) -> "Project":
        row = self.post("projects/", {"name": name})
        return Project(self, row["id"], row["name"])


@dataclass(frozen=True)
class Project:
    client: Client = field(repr=False)
    id: int
    name: str

    def synsets(self) -> list["Synset"]:
        rows = self.client.results("synsets/", project=self.id)
        return [Synset(self, row["id"], row["name"]) for row in rows]

    def synset(self, which: int | str) -> "Synset":
        """By its id or its name."""
        return _one(self.synsets(), which, "synset")

    def create_synset(
        self, name: str, choices: Sequence[Any] = (), definition: str = "", *, tags: Sequence[Any] = ()
    ) -> "Synset":
        """With `tags` in place of `choices`, an image may have any number of them."""
        offered = {"choices": list(map(as_text, choices)), "tags": list(map(as_text, tags))}
        body = {"name": name, "definition": definition, **{kind: own for kind, own in offered.items() if own}}
        return Synset(self, self.client.post(f"projects/{self.id}/synsets/", body)["id"], name)

    def upload(
        self, votes: Any, *, synset: str = "", mapping: Mapping[str, Any] | None = None, kind: str = "votes"
    ) -> Json:
        """Import a data frame, a file or a folder, wait for its runs, and say what was read.

        `synset` names the one synset of all its votes. A frame with no synset column needs it. `kind` is
        "dataset" for a labelled data set, or "metadata".
        """
        fields = {"synset": synset, "kind": kind, "mapping": json.dumps(dict(mapping)) if mapping else ""}
        with files.from_table(votes, "votes.csv") as upload:
            return self._finish(self.client.post_file(f"projects/{self.id}/imports/", *upload, fields))

    def add_features(
        self,
        features: str | PathLike[str] | Mapping[Any, Any],
        *,
        synset: str = "",
        model: str = "",
        share: bool = False,
    ) -> Json:
        """An `.npz` file or a mapping of key to vector, for the synset that its keys fit or that is named.

        `model` says what made them, if the file does not. With `share`, they are for every synset that they fit.
        """
        fields = {"synset": synset, "model": model, "on_clash": "share" if share else "refuse"}
        with files.from_features(features) as upload:
            return self._finish(self.client.post_file(f"projects/{self.id}/features/", *upload, fields))

    def embed(self) -> Json:
        """Have the server make features of the stored pictures, and of every later one."""
        return self._finish(self.client.post(f"projects/{self.id}/features/"))

    def labels(self, release: str | None = None) -> Any:
        """The final labels of all synsets, or a release's, as a pandas frame."""
        rows = self.client.results(f"projects/{self.id}/labels/", release=release)
        return files.as_frame(rows, ("synset", *_LABEL_COLUMNS))

    def votes(self) -> Any:
        """The votes that count, as a pandas frame."""
        return files.as_frame(self.client.results(f"projects/{self.id}/votes/"), _VOTE_COLUMNS)

    def release(self, name: str, notes: str = "") -> Json:
        """Freeze today's labels."""
        started = self.client.post(f"projects/{self.id}/releases/", {"name": name, "notes": notes})
        return self.client.get(f"releases/{self.client.wait(started)['release']}/")

    def training_set(self, release: str, out: str | PathLike[str], **options: Any) -> Path:
        """Save a release's training set as a ZIP. `options` are those of `POST releases/ID/datasets/`."""
        releases = {row["name"]: row["id"] for row in self.client.results(f"projects/{self.id}/releases/")}
        if release not in releases:
            raise InputError(f"There is no release {release!r}. There are: {', '.join(releases) or 'none'}.")
        started = self.client.post(f"releases/{releases[release]}/datasets/", options)
        self.client.wait(started)
        return self.client.download(f"datasets/{started['dataset']}/download/", out)

    def _finish(self, started: Json) -> Json:
        """A job's result, once the runs that it queued have ended too, so that `labels` shows its effect."""
        result, waited = self.client._watch(started), set[int]()
        # An open collection never stops queueing jobs, so look only twice: for the counts, then for their runs.
        for _ in range(2):
            pending = {
                job["id"] for job in self.client.results(f"projects/{self.id}/jobs/", status="pending")
            }
            for job in sorted(pending - waited):
                try:
                    self.client._watch(job)
                except ServerError as error:
                    # Another's job may fail or be deleted. The labels then say that they are stale.
                    if error.status not in (None, 404):
                        raise
            waited = pending
        return self.client._show_notes(result, stacklevel=3)


@dataclass(frozen=True)
class Synset:
    project: Project = field(repr=False)
    id: int
    name: str

    @property
    def _client(self) -> Client:
        return self.project.client

    def details(self) -> Json:
        """Its choices, and how many images, workers and votes it has."""
        return self._client.get(f"synsets/{self.id}/")

    def add_pictures(self, pictures: str | PathLike[str], *, replace: bool = False) -> Json:
        """A folder, a ZIP or one picture. One that matches no image of the synset becomes a new one.

        Only with `replace` does an image that has a picture get another.
        """
        fields = {"on_clash": "share" if replace else "refuse"}
        with files.from_path(pictures) as upload:
            return self.project._finish(self._client.post_file(f"synsets/{self.id}/images/", *upload, fields))

    def add_addresses(self, addresses: Mapping[Any, str]) -> None:
        """Images whose pictures are on the web, as key → address."""
        for batch in files.as_batches(addresses, "url"):
            self._client.wait(self._client.post(f"synsets/{self.id}/images/", batch))

    def add_predictions(self, predictions: Any, model: str = "") -> Json:
        """A frame or a file with `image`, and a column of probabilities for each choice.

        It replaces the earlier predictions of the same `model`.
        """
        with files.from_table(predictions, "predictions.csv") as upload:
            started = self._client.post_file(f"synsets/{self.id}/predictions/", *upload, {"model": model})
            return self.project._finish(started)

    def open_collection(self, **settings: Any) -> Json:
        """Start collecting votes, and share the answer's `url`. `settings` are such as `budget` and `confidence`."""
        return self._client.post(f"synsets/{self.id}/collections/", settings)

    def key_images(self) -> list[str]:
        return [row["image"] for row in self._client.results(f"synsets/{self.id}/key-images/")]

    def next_round(self) -> list[str]:
        """The keys of the images to label next. With no votes it waits for no run, and is empty once all are done."""
        if not self._client.get(f"synsets/{self.id}/rounds/")["open"]:
            self._client.post(f"synsets/{self.id}/rounds/")
        rows = self._client.results(f"synsets/{self.id}/key-images/")
        return [row["image"] for row in rows if row["label"] is None and not row["disputed"]]

    def outlook(self) -> Json:
        """With no votes: the share of the model's labels that is likely `wrong`, and whether to `stop`.

        It waits until the model has taken in every label.
        """
        found = self._client.get(f"synsets/{self.id}/rounds/")["outlook"]
        if found is None:
            raise InputError(
                "Only a synset with images and no votes has an outlook. An audit measures the others."
            )
        if found["job"]:
            self._client.wait(found["job"])
            found = self._client.get(f"synsets/{self.id}/rounds/")["outlook"]
        return found

    def search(self, phrase: str) -> list[str]:
        """The keys of the pictures that are most like a phrase, the best first."""
        started = self._client.post(f"synsets/{self.id}/searches/", {"phrase": phrase})
        return self._client.wait(started)["images"]

    def add_choice(self, name: str, definition: str = "") -> None:
        """Every label so far stays."""
        path = f"synsets/{self.id}/choices/"
        edits = [*self._client.results(path), {"name": name, "definition": definition}]
        self.project._finish(self._client.request("PUT", path, json=edits).json())

    def send_expert_labels(self, labels: Mapping[Any, Any]) -> None:
        """Image key → label, as a mapping or a pandas series.

        `run` then learns from them. With no votes, one follows by itself, and `outlook` waits for it.
        """
        for batch in files.as_batches(labels, "label"):
            self._client.post(f"synsets/{self.id}/expert-labels/", batch)

    def run(self, method: str = "auto", *, choose: bool = False, **parameters: Any) -> Json:
        """Run a method. With `choose`, one other than `auto` gives the final labels."""
        body = {"method": method, "parameters": parameters, "choose": choose}
        started = self._client.post(f"synsets/{self.id}/runs/", body)
        self._client.wait(started)
        return self._client.get(f"runs/{started['run']}/")

    def labels(self, release: str | None = None, *, run: int | None = None) -> Any:
        """The final labels, a release's or one run's, as a pandas frame."""
        rows = self._client.results(f"synsets/{self.id}/labels/", release=release, run=run)
        return files.as_frame(rows, _LABEL_COLUMNS)

    def votes(self) -> Any:
        """The votes that count, as a pandas frame."""
        return files.as_frame(self._client.results(f"synsets/{self.id}/votes/"), _VOTE_COLUMNS)


def _one(things: Sequence[Any], which: int | str, kind: str) -> Any:
    found = [thing for thing in things if which == (thing.name if isinstance(which, str) else thing.id)]
    if len(found) > 1:
        raise InputError(
            f"{len(found)} {kind}s are named {which!r}. Give an id: {[thing.id for thing in found]}."
        )
    if not found:
        names = ", ".join(thing.name for thing in things[:20]) or "none"
        raise InputError(f"There is no {kind} {which!r}. There are: {names}{' …' * (len(things) > 20)}.")
    return found[0]
