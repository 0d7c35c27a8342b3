"""A synset made from pictures, its collection and its workers, all through REST."""

from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse
from rest_framework.test import APIClient

from crowdweb.synsets.models import Synset
from tests import factories
from tests.photos import archive, number_of, truth


def ok(response, status=200):
    assert response.status_code == status, response.content
    return response.json()


def photo_synset(client, project, count=12, name="red", choices=("no", "yes")):
    made = client.post(reverse("api:new-synset", args=[project.pk]), {"name": name, "choices": list(choices)})
    pk = ok(made, 201)["id"]
    file = SimpleUploadedFile("photos.zip", archive(count))
    ok(client.post(reverse("api:images", args=[pk]), {"file": file}, format="multipart"), 202)
    factories.drain()
    return Synset.objects.visible().get(pk=pk)


class Collection:
    """As its admin sees it over REST."""

    def __init__(self, client, synset, **settings):
        self.client, self.synset = client, synset
        made = ok(client.post(reverse("api:collections", args=[synset.pk]), settings), 201)
        self.id, self.link = made["id"], made["link"]
        self.url = reverse("api:collection", args=[self.id])

    def __getitem__(self, field):
        return ok(self.client.get(self.url))[field]

    def change(self, **settings):
        return ok(self.client.patch(self.url, settings))

    def participants(self):
        rows = ok(self.client.get(reverse("api:participants", args=[self.id])))["results"]
        return {row["worker"]: row for row in rows}

    def join(self, name=None, **more):
        return Worker(self.link, name, **more)

    def run(self, workers, answer=truth):
        """Each takes a batch in turn, with the jobs run in between, until nobody gets any."""
        while sum(worker.work(answer) for worker in workers):
            factories.drain()


class Worker:
    def __init__(self, link, name=None, client=None, **more):
        self.link, self.seen, self.browser = link, [], client or APIClient()
        joined = self.browser.post(self.route("join"), ({"worker": name} if name else {}) | more)
        self.token = ok(joined, 201)["token"]
        self.client = APIClient(headers={"Authorization": f"Bearer {self.token}"})

    def route(self, name):
        return reverse(f"api:collect-{name}", args=[self.link])

    def next(self):
        return ok(self.client.get(self.route("next")))

    def tasks(self):
        """Task → the number of its picture."""
        return {t["task"]: number_of(self.client.get(t["picture"]).content) for t in self.next()["tasks"]}

    def send(self, *answers):
        return self.client.post(self.route("answers"), list(answers))

    def work(self, answer=truth):
        """Answer one batch, and say how many that was."""
        tasks = {task["task"]: task for task in self.next()["tasks"]}
        numbers = {pk: number_of(self.client.get(task["picture"]).content) for pk, task in tasks.items()}
        ok(
            self.send(
                *(
                    {"task": pk, "label": answer(n), "revision": tasks[pk]["revision"]}
                    for pk, n in numbers.items()
                )
            )
        )
        self.seen += numbers.values()
        return len(tasks)
