"""What is measured inside a process of the installation. Prints one function's result as JSON."""

import csv
import io
import json
import sys
import tracemalloc
from typing import Any

import django

django.setup()
# ruff: noqa: E402
from django.db import connection, transaction
from django.test import Client

from aggregation.evidence.inputs import Inputs
from aggregation.methods import engine
from benchmarks.scale.timing import best
from crowdweb.accounts import tokens as api_tokens
from crowdweb.accounts.models import User
from crowdweb.accounts.projects.models import Member, Role
from crowdweb.experts import verdicts
from crowdweb.runs import summaries
from crowdweb.runs.label_sets import Labels
from crowdweb.runs.labels import FinalLabels
from crowdweb.runs.models import Run
from crowdweb.synsets.models import Synset


def tokens(project: int, count: int) -> list[str]:
    users = [User.objects.create_user(f"expert{number}") for number in range(count)]
    Member.objects.bulk_create(Member(project_id=project, user=user, role=Role.EXPERT) for user in users)
    return [api_tokens.create(user, "benchmark") for user in users]


def run(pk: int) -> dict[str, float]:
    """The steps of a run's job, beside a SELECT of the four columns that a method needs."""
    synset = Synset.objects.visible().get(pk=pk)

    def select() -> int:
        with connection.cursor() as cursor:
            cursor.execute(
                "SELECT image_id, worker_id, choice_id, time FROM votes_vote WHERE synset_id = %s", [pk]
            )
            return len(cursor.fetchall())

    seconds = {}
    seconds["bare SELECT"], count = best(select)
    seconds["load"], (votes, expert) = best(lambda: (synset.current.load(), verdicts.training_labels(synset)))
    assert count == len(votes)
    seconds["method"], result = best(lambda: engine.run_method(Inputs(votes, expert), "sens-spec", {}), 1)
    # The default method's run takes these results. The installation is thrown away afterwards.
    stored = Run.objects.select_related("synset").get(synset=synset)
    # One try, since a result keeps what it has worked out.
    seconds["summarise"], arrays = best(lambda: summaries.summarise(stored, result, expert), 1)
    seconds["save"], _ = best(lambda: summaries.save(stored, arrays))
    return seconds


def bare_labels(pk: int) -> float:
    """The least that a row per image could cost: the same columns from one table, with no join, to CSV."""
    kinds = ("text", "text", "float", "text", "text", "integer", *["boolean"] * 4)
    columns = ", ".join(f"{name} {kind}" for name, kind in zip(Labels.COLUMNS, kinds, strict=True))
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute(f"CREATE TABLE bare_labels ({columns})")
        for labels in FinalLabels(Synset.objects.visible().get(pk=pk)).chunks():
            rows = list(zip(*labels.columns().values(), strict=True))
            cursor.executemany(f"INSERT INTO bare_labels VALUES ({', '.join(['%s'] * len(kinds))})", rows)

    def write() -> None:
        with connection.cursor() as cursor:
            cursor.execute("SELECT * FROM bare_labels")
            csv.writer(io.StringIO()).writerows(cursor.fetchall())

    return best(write)[0]


def memory(pk: int) -> float:
    """The most that Python and NumPy hold at once, in MB, to answer a download."""
    client = Client(headers={"Host": "localhost"})
    client.force_login(User.objects.get(username="operator"))

    def download() -> None:
        response: Any = client.get(f"/api/v1/synsets/{pk}/labels/?format=csv")
        assert sum(map(len, response.streaming_content))

    download()  # Loads the modules.
    tracemalloc.start()
    download()
    return tracemalloc.get_traced_memory()[1] / 1e6


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*map(int, sys.argv[2:]))))
