"""Simulated workers, who vote in a collection as people would through its link."""

import random
from collections.abc import Callable, Mapping, Sequence

from crowdweb.collecting.models import Collection
from crowdweb.collecting.workers import answers, leases, sessions


def run_workers(
    collection: Collection,
    truth: Mapping[str, str] | Sequence[Mapping[str, str]],
    accuracies: Sequence[float],
    run_jobs: Callable[[], None],
    *,
    votes: int | None = None,
    seed: int = 0,
) -> int:
    """One worker for each accuracy, taking turns until none gets a task or about `votes` are in. Gives how many.

    `truth` maps image keys to labels, for all or for each worker. `run_jobs` is called after each round, and
    returns once the queued jobs have run. Nobody is left holding tasks.
    """
    chance, given, idle_rounds = random.Random(seed), 0, 0
    secrets = [sessions.join(collection, f"simulated-{n + 1}", consent=True) for n in range(len(accuracies))]
    beliefs = [truth] * len(secrets) if isinstance(truth, Mapping) else truth
    while idle_rounds < 2:
        before = given
        for secret, accuracy, belief in zip(secrets, accuracies, beliefs, strict=True):
            token = sessions.visit(secret)
            if token is None or (votes is not None and given >= votes):
                continue
            offer = leases.next_tasks(token.participant)
            if not (offer.tasks and offer.question):
                continue
            synset, batch = offer.question.synset, []
            images = synset.images_by_id(task.image_id for task in offer.tasks)
            for task in offer.tasks:
                label = belief[images[task.image_id].key]
                if chance.random() >= accuracy:
                    label = chance.choice([name for name in synset.current.choice_names if name != label])
                seconds = chance.lognormvariate(0.7, 0.4)
                batch.append(answers.Answer(task.pk, label, revision=task.revision, seconds=seconds))
            given += answers.submit(token.participant, batch).accepted
        run_jobs()
        idle_rounds = idle_rounds + 1 if given == before else 0
    collection.refresh_from_db()
    return given
