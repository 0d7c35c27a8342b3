"""Taking a worker's answers: all of a request or none, and each just once.

An answer to a leased task writes only that task, its vote and its worker's row. Skips and late answers also take
the collection's lock.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.utils import timezone

from aggregation import InputError
from crowdweb.collecting import briefings, limits
from crowdweb.collecting.briefings import Question
from crowdweb.collecting.models import Purpose, State
from crowdweb.collecting.workers import guessers
from crowdweb.collecting.workers.models import LEASE, SKIPS, Participant, Stop, Task, TaskState
from crowdweb.core import sql
from crowdweb.experts.models import ExpertLabel
from crowdweb.runs.refreshing import changes
from crowdweb.votes import live

_COUNTERS = (
    *("leased_votes", "votes", "answers", "skips", "checks", "checks_passed", "suspicion", "stopped"),
    *("lease_ends", "last_answer", "clocked", "seconds"),
)
_ANSWER = ("state", "revision", "answered", "choice", "buys_vote", "suspicion")


@dataclass(frozen=True)
class Answer:
    """A `label` or `labels`, a `skip`, or none of them, which takes the task's answer back."""

    task: int
    label: str | None = None
    skip: str | None = None
    #: Raised to change an answer. Anything else that arrives for an answered task is a repeat.
    revision: int = 0
    seconds: float | None = None
    #: The version that the worker had read, if not the one that the task was leased under.
    briefing: str = ""
    #: The tags that are ticked, where the question has tags.
    labels: Sequence[str] | None = None


@dataclass
class Outcome:
    #: How many of the answers were not repeats.
    accepted: int = 0
    #: Task id → the expert's label, for practice.
    feedback: dict[int, dict[str, Any]] = field(default_factory=dict)
    #: The tasks whose answers came too late to be votes. They count as the worker's answers all the same.
    not_needed: list[int] = field(default_factory=list)


def submit(participant: Participant, answers: Sequence[Answer]) -> Outcome:
    if participant.collection.withdrawn:
        raise InputError("This collection was withdrawn, and takes no more answers.")
    submission = _Submission(participant)
    if answers:
        with transaction.atomic():
            submission.take(answers)
    for question in submission.to_count:
        changes.count_soon(question.synset)
    if submission.to_count and not participant.leased_votes:
        limits.end_if_spent(participant.collection)
    return submission.outcome


class _Submission:
    def __init__(self, participant: Participant) -> None:
        self.participant, self.collection = participant, participant.collection
        self.now, self.outcome = timezone.now(), Outcome()
        #: Whether the collection is locked; a first answer renews the lease; a first answer or skip is timed as work.
        self.locked = self.renews = self.worked = False
        #: Both wait until the end, as deleting takes the last lock in the order.
        self.new_votes: dict[int, live.NewVote] = {}
        self.old_votes: list[live.NewVote] = []
        self.to_count: set[Question] = set()

    def take(self, answers: Sequence[Answer]) -> None:
        participant, ids = self.participant, [answer.task for answer in answers]
        usual = participant.part_id
        own, named, version = sql.batch(
            sql.lock_of(participant),
            sql.selection(Task, f"id IN ({sql.marks(ids)})", ids),
            briefings.version_of(usual),
        )
        sql.refresh(participant, own)
        if participant.stopped == Stop.BLOCKED:
            raise PermissionDenied("You can no longer answer in this collection.")
        found = (sql.load(Task, row) for row in named)
        tasks = {task.pk: task for task in found if task.participant_id == participant.pk}
        parts = {task.part_id for task in tasks.values()}
        questions = {
            pk: briefings.question(self.collection, pk, version if pk == usual else None) for pk in parts
        }
        spent = max(min(self.now - (participant.clocked or self.now), LEASE).total_seconds(), 0)
        changed = {}
        for number, answer in enumerate(answers, start=1):
            task = tasks.get(answer.task)
            question = questions[task.part_id] if task else None
            if not (task and question):
                raise InputError(f"Item {number}: task {answer.task} is unknown, or is not yours.")
            try:
                read = answer.briefing or task.briefing
                given = answer.label is not None or answer.labels is not None
                choice = question.choice(answer.label, answer.labels, read) if given else None
            except InputError as error:
                raise InputError(f"Item {number}: {error}") from None
            practice = task.purpose == Purpose.PRACTICE
            if answer.revision >= task.revision and not (practice and task.answered):
                self._apply(question, task, answer, choice, spent / len(answers))
                changed[task.pk] = task
                self.outcome.accepted += 1
            if practice and task.answered:
                self.outcome.feedback[task.pk] = question.said(task.expected_id)
        if changed:
            self._save(list(changed.values()), spent)

    def _apply(
        self, question: Question, task: Task, answer: Answer, choice: tuple[int, int] | None, seconds: float
    ) -> None:
        participant, first = self.participant, task.answered is None
        if self.collection.votes_per_image and task.state == TaskState.ANSWERED:
            _check_still_blind(question, task)
        task.revision = answer.revision + 1
        self._undo(question, task)
        if choice is None and answer.skip is None:
            return
        held, self.worked = task.state == TaskState.LEASED, self.worked or first
        self.renews |= first and choice is not None
        task.state, task.answered = answer.skip or TaskState.ANSWERED, self.now
        if task.purpose == Purpose.PRACTICE:
            return
        if held:
            participant.leased_votes -= task.buys_vote
        if choice is None:
            participant.skips += 1
            if held and task.buys_vote:
                self._lock()
                limits.give_back([task])
            return
        # A vote would bring back an image that has been deleted from the synset.
        if task.buys_vote and not (question.has(task.image_id) and (held or self._claim(task, first))):
            task.buys_vote = False
            self.outcome.not_needed.append(task.pk)
        task.choice_id, version = choice
        participant.answers += 1
        if task.buys_vote:
            participant.votes += 1
            took = seconds if answer.seconds is None else answer.seconds
            details = {"time": self.now.timestamp(), "seconds": took, "instructions": version}
            self.new_votes[task.pk] = self._vote(question, task, **details)
        passed = question.passes(choice[0], task.expected_id or 0) if task.purpose == Purpose.CHECK else None
        if passed is not None:
            task.suspicion = guessers.evidence(passed, len(question.synset.current.choices))
            self._count_check(task, 1)

    def _undo(self, question: Question, task: Task) -> None:
        """An answered task keeps its ticket, so that the correction counts. A skipped one has given its own away."""
        participant = self.participant
        if task.state in SKIPS:
            participant.skips -= 1
            task.state = TaskState.RETURNED
        elif task.state == TaskState.ANSWERED:
            participant.answers -= 1
            participant.votes -= task.buys_vote
            participant.leased_votes += task.buys_vote
            if task.buys_vote and self.new_votes.pop(task.pk, None) is None and task.choice_id:
                self.old_votes.append(self._vote(question, task))
            if task.suspicion:
                self._count_check(task, -1)
            task.state, task.choice_id, task.suspicion = TaskState.LEASED, None, 0

    def _vote(self, question: Question, task: Task, **details: Any) -> live.NewVote:
        self.to_count.add(question)
        worker = self.participant.worker_id
        return live.NewVote(question.synset.pk, task.image_id, worker, task.choice_id or 0, **details)

    def _claim(self, task: Task, first: bool) -> bool:
        """A late answer is as good as any, if the limits have room. After the end, only a correction is."""
        task.participant = participant = self.participant
        self._lock()
        # The limits must see what this request has done so far, and no longer this task's skip.
        sql.batch(sql.update_of(participant, _COUNTERS), sql.update_of(task, ["state"]))
        too_late = (first and self.collection.state == State.DONE) or participant.at_quota
        return not too_late and limits.claim_late(self.collection, task)

    def _count_check(self, task: Task, sign: int) -> None:
        self.participant.checks += sign
        self.participant.checks_passed += sign * (task.suspicion < 0)
        self.participant.suspicion += sign * task.suspicion

    def _lock(self) -> None:
        if not self.locked:
            self.collection.lock()
            self.locked = True

    def _save(self, tasks: list[Task], seconds: float) -> None:
        participant = self.participant
        leased = any(task.state == TaskState.LEASED for task in tasks)
        if not (participant.leased_votes or leased or set(participant.held()) - set(tasks)):
            participant.lease_ends = None
        elif self.renews or not participant.lease_ends:
            participant.lease_ends = self.now + LEASE
        if self.renews:
            participant.last_answer = self.now
        participant.seconds += seconds * self.worked
        participant.clocked = self.now
        if participant.suspicion >= guessers.CLEARLY_GUESSING:
            participant.stopped = Stop.GUESSING
        live.take_back(self.collection.source_id, self.old_votes)
        updates = [sql.update_of(participant, _COUNTERS), *(sql.update_of(task, _ANSWER) for task in tasks)]
        live.record(self.collection.source_id, list(self.new_votes.values()), *updates)


def _check_still_blind(question: Question, task: Task) -> None:
    synsets = [question.synset, *(question.tags.synsets if question.tags else ())]
    settled = ExpertLabel.objects.filter(synset__in=synsets, image=task.image_id, undone=None)
    if settled.filter(created__gt=task.answered).exists():
        raise InputError("That picture has been settled since, so your answer stays as it was.")
