"""Taking a worker's answers: all of a request or none, and each just once."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.utils import timezone

from aggregation import InputError
from aggregation.choices import fold
from aggregation.readers.contract import quoted
from crowdweb.collecting import claims, ending, guessing
from crowdweb.collecting.models import (
    LEASE,
    SKIPS,
    CollectionSynset,
    Purpose,
    State,
    Stop,
    Task,
    TaskState,
    WorkerToken,
)
from crowdweb.votes import live

_COUNTERS = (
    *("leased_votes", "votes", "answers", "skips", "checks", "checks_passed", "suspicion", "stopped"),
    *("lease_ends", "last_answer", "seconds"),
)
_ANSWER = ("state", "revision", "answered", "answered_by", "vote_number", "suspicion")


@dataclass(frozen=True)
class Answer:
    """A `label`, a `skip`, or neither, which takes the task's answer back."""

    task: int
    label: str | None = None
    skip: str | None = None
    #: Raised to change an answer. Anything else that arrives for an answered task is a repeat.
    revision: int = 0
    seconds: float | None = None


@dataclass
class Receipt:
    #: How many of the answers were not repeats.
    accepted: int = 0
    #: Task id → the expert's label, for practice.
    feedback: dict[int, str] = field(default_factory=dict)


def submit(token: WorkerToken, answers: Sequence[Answer]) -> Receipt:
    with transaction.atomic():
        receipt = _Submission(token).take(answers)
    if receipt.accepted and not token.participant.leased_votes:
        ending.end_if_spent(token.participant.collection)
    return receipt


class _Submission:
    def __init__(self, token: WorkerToken) -> None:
        self.token, self.participant = token, token.participant
        self.collection = self.participant.collection
        self.now = timezone.now()
        self.locked = False
        #: The votes to store and to delete. Both wait until the end, as they take the last lock in the order.
        self.new_votes: dict[Task, live.NewVote] = {}
        self.old_votes: dict[CollectionSynset, list[int]] = defaultdict(list)

    def take(self, answers: Sequence[Answer]) -> Receipt:
        participant, receipt = self.participant, Receipt()
        participant.lock()
        if participant.stopped == Stop.BLOCKED:
            raise PermissionDenied("You can no longer answer in this collection.")
        if self.collection.withdrawn:
            raise InputError("This collection was withdrawn, and takes no more answers.")
        tasks = participant.tasks.in_bulk([answer.task for answer in answers])
        parts = CollectionSynset.objects.filter(synset__snapshot__isnull=False).select_related(
            "synset__snapshot__arrays", "synset__project"
        )
        by_id = parts.in_bulk({task.part_id for task in tasks.values()})
        spent = self._seconds_spent()
        changed = set()
        for number, answer in enumerate(answers, start=1):
            try:
                task = tasks.get(answer.task)
                if task is None or task.part_id not in by_id:
                    raise InputError(f"task {answer.task} is unknown, or is not yours.")
                task.part = by_id[task.part_id]
                choice = None if answer.label is None else _choice(task.part, answer.label)
                if answer.revision >= task.revision:
                    self._apply(task, answer, choice, spent / len(answers))
                    changed.add(task)
                    receipt.accepted += 1
            except InputError as error:
                raise InputError(f"Item {number}: {error}") from None
            if task.purpose == Purpose.PRACTICE and task.answered_by_id == self.token.pk and task.answered:
                receipt.feedback[task.pk] = _name(task.part, task.expected_id)
        if changed:
            self._save(changed, spent)
        return receipt

    def _seconds_spent(self) -> float:
        """Since their last answer, or since they got their tasks: either began the present lease."""
        ends, last = self.participant.lease_ends, self.participant.last_answer
        began = ends - LEASE if ends else last or self.now
        return max(min(self.now - began, LEASE).total_seconds(), 0)

    def _apply(self, task: Task, answer: Answer, choice: int | None, seconds: float) -> None:
        if task.state == TaskState.RETURNED:
            self._claim_again(task, "has expired, and is no longer needed")
        elif task.state != TaskState.LEASED:
            self._undo(task)
        task.revision = answer.revision + 1
        if choice is None and answer.skip is None:
            return
        participant = self.participant
        task.state = answer.skip or TaskState.ANSWERED
        task.answered, task.answered_by_id = self.now, self.token.pk
        participant.leased_votes -= task.buys_vote
        if task.purpose == Purpose.PRACTICE:
            return
        if choice is None:
            participant.skips += 1
            self._lock()
            claims.give_back([task])
            return
        participant.answers += 1
        if task.buys_vote:
            participant.votes += 1
            self.new_votes[task] = live.NewVote(
                image=task.image_id,
                worker=participant.worker_id,
                choice=choice,
                time=self.now.timestamp(),
                seconds=seconds if answer.seconds is None else answer.seconds,
            )
        index = task.part.synset.current.choice_index
        if task.purpose == Purpose.CHECK and task.expected_id in index:
            passed = index[choice] == index[task.expected_id]
            task.suspicion = guessing.evidence(passed, len(task.part.synset.current.choices))
            self._count_check(task, 1)

    def _undo(self, task: Task) -> None:
        """Leaves the task leased."""
        self._lock()
        participant = self.participant
        recent = task.answered and self.now - task.answered <= LEASE and task.answered_by_id == self.token.pk
        if not recent or participant.stopped or task.purpose == Purpose.PRACTICE:
            raise InputError(f"the answer to task {task.pk} can no longer be changed.")
        if self.collection.state == State.DONE:
            raise InputError(f"the collection has ended, so the answer to task {task.pk} stays.")
        if task.state in SKIPS:
            participant.skips -= 1
            self._claim_again(task, "is no longer needed")
        else:
            participant.answers -= 1
            participant.votes -= task.buys_vote
            participant.leased_votes += task.buys_vote
            if self.new_votes.pop(task, None) is None and task.vote_number:
                self.old_votes[task.part].append(task.vote_number)
            if task.suspicion:
                self._count_check(task, -1)
        task.state, task.answered, task.vote_number, task.suspicion = TaskState.LEASED, None, None, 0

    def _claim_again(self, task: Task, refusal: str) -> None:
        """Lease a task that was given back, if the limits still have room: a late answer is as good as any."""
        self._lock()
        collection, participant, synset = self.collection, self.participant, task.part.synset
        participant.save()  # The budget's sum must include what this request has claimed so far.
        fits = collection.state != State.DONE
        if collection.votes_per_worker and task.purpose != Purpose.PRACTICE:
            fits &= participant.answers + participant.leased_votes < collection.votes_per_worker
        if task.buys_vote:
            claims.lock_synset(synset)
            fits &= collection.budget is None or collection.claimed() < collection.budget
            fits &= claims.on_images(synset, [task.image_id]).total(task.image_id) < collection.max_votes
        if not fits:
            raise InputError(f"task {task.pk} {refusal}.")
        task.state = TaskState.LEASED
        participant.leased_votes += task.buys_vote

    def _count_check(self, task: Task, sign: int) -> None:
        self.participant.checks += sign
        self.participant.checks_passed += sign * (task.suspicion < 0)
        self.participant.suspicion += sign * task.suspicion

    def _lock(self) -> None:
        if not self.locked:
            self.collection.lock()
            self.locked = True

    def _save(self, tasks: set[Task], seconds: float) -> None:
        participant = self.participant
        others = participant.tasks.filter(state=TaskState.LEASED).exclude(pk__in=[task.pk for task in tasks])
        holds = participant.leased_votes or any(t.state == TaskState.LEASED for t in tasks) or others.exists()
        participant.lease_ends = self.now + LEASE if holds else None
        participant.last_answer = self.now
        participant.seconds += seconds
        if participant.suspicion >= guessing.CLEARLY_GUESSING:
            participant.stopped = Stop.GUESSING
        participant.save(update_fields=_COUNTERS)
        for part in sorted({task.part for task in tasks}, key=lambda part: part.synset_id):
            self._store_votes(part)
        for task in tasks:
            task.save(update_fields=_ANSWER)

    def _store_votes(self, part: CollectionSynset) -> None:
        source, voted = self.collection.source, [task for task in self.new_votes if task.part == part]
        # A vote would bring back an image that was deleted from the synset since it was leased.
        if voted and (part.synset.current.image_rows([task.image_id for task in voted]) < 0).any():
            raise InputError("One of these images is no longer in the collection.")
        numbers = live.record(source, part.synset, [self.new_votes[task] for task in voted])
        for task, number in zip(voted, numbers, strict=True):
            task.vote_number = number
        if self.old_votes[part]:
            live.take_back(source, part.synset, self.old_votes[part])


def _choice(part: CollectionSynset, label: str) -> int:
    choices = part.synset.current.choices
    found = next((choice["id"] for choice in choices if choice["name"] == label), None)
    found = found or next((choice["id"] for choice in choices if fold(choice["name"]) == fold(label)), None)
    if found is None:
        names = ", ".join(quoted(choice["name"]) for choice in choices[:10]) + ", …" * (len(choices) > 10)
        raise InputError(f"{quoted(label)} is not one of the choices: {names}.")
    return found


def _name(part: CollectionSynset, choice: int | None) -> str:
    snapshot = part.synset.current
    place = snapshot.choice_index.get(choice or 0)
    return "" if place is None else snapshot.choice_names[place]
