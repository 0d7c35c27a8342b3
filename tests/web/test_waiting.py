"""Pages that wait for a job, whenever it ends."""

import re
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest
from django.db import connection
from django.urls import reverse

from crowdweb.releases import lifecycle
from crowdweb.runs import scheduler
from tests import factories
from tests.web.test_runs import PETS

pytestmark = pytest.mark.django_db(transaction=True)


def first_run(synset):
    synset.runs.all().delete()
    scheduler.start(synset, user=None)


def later_run(synset):
    synset.revision += 1
    synset.save(update_fields=["revision"])
    scheduler.start(synset, user=None)


def other_method(synset):
    synset.runs.filter(method="tag").delete()
    scheduler.start(synset, "tag", user=None)


def release(synset):
    lifecycle.start(synset.project, f"v{synset.project.releases.count() + 1}", "", user=None)


def drain_elsewhere():
    def drain():
        factories.drain()
        connection.close()

    with ThreadPoolExecutor() as pool:
        pool.submit(drain).result()


def text(response):
    """Without what differs from one request to the next: the form's token, and how long ago things were."""
    return re.sub(r"\w{64}|>now<|>\w+\s(second|minute)s? ago<", "", response.text)


@pytest.mark.parametrize(
    ("page", "queue"),
    [
        *((page, first_run) for page in ("synset", "disagreements", "workers", "runs", "project")),
        *((page, later_run) for page in ("synset", "disagreements", "workers", "runs", "project")),
        ("disagreements", other_method),
        ("releases", release),
    ],
)
def test_a_job_that_ends_while_a_page_is_made_leaves_it_waiting_or_up_to_date(
    project, viewer, web, page, queue
):
    synset, client = factories.import_rows(project, PETS), web(viewer)
    address = reverse(page, args=[project.pk if page in ("project", "releases") else synset.pk])
    waited = set()
    for moment in count():
        queue(synset)
        queries = count()

        def end_the_job(execute, *query, queries=queries, moment=moment):
            if next(queries) == moment:
                drain_elsewhere()
            return execute(*query)

        with connection.execute_wrapper(end_the_job):
            shown = text(client.get(address))
        waited.add(waits := 'hx-trigger="every' in shown)
        assert waits or shown == text(client.get(address)), f"It ended before query {moment}."
        if next(queries) <= moment:
            break
    assert waited == {False, True}
