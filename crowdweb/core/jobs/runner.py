"""The life of a job: claim it, run its handler, record how it ended.

A handler is a function of a `JobContext`, and is listed under its kind in `server/handlers.py`. It may be started
again after a crash, so it writes only inside `context.atomic()`, and calls `context.finish()` in the transaction
that makes its outcome visible.
"""

import logging
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from django.conf import settings
from django.db import Error, IntegrityError, InterfaceError, OperationalError, connection, transaction
from django.db.models import Exists, F, Min, OuterRef, Q, QuerySet, Subquery
from django.utils import timezone

from aggregation import InputError
from crowdweb.core.context import logging_with
from crowdweb.core.jobs import queueing
from crowdweb.core.jobs.models import PENDING, Job, Status

log = logging.getLogger(__name__)
MAX_ATTEMPTS = 3
#: The jobs that this process runs now.
_held: set["JobContext"] = set()
_stopping = threading.Event()


class Lost(BaseException):
    """The job was given up for lost and belongs to another attempt. Not an error to clean up after."""


class JobContext:
    """A handler's hold on its job."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self._reported = self._next_turn = 0.0

    @property
    def row(self) -> QuerySet[Job]:
        """The job, for as long as this attempt holds it."""
        running = Job.objects.filter(status=Status.RUNNING, waiting=False)
        return running.filter(pk=self.job.pk, attempts=self.job.attempts)

    @contextmanager
    def atomic(self, cleaning_up: bool = False) -> Iterator[None]:
        """A transaction that only the job's current attempt can enter, and a cancelled one only to clean up."""
        self.give_way()
        with transaction.atomic():
            self._touch(cleaning_up)
            entered = time.monotonic()
            yield
            if time.monotonic() - entered > _beat_seconds():
                # The transaction has kept the heartbeat from the row, and the sweep is next in line for it.
                self.row.update(heartbeat=timezone.now())

    @contextmanager
    def turn(self, cleaning_up: bool = False) -> Iterator[None]:
        """One of many transactions in a row. SQLite has no queue for its write lock, so others need a gap."""
        with self.atomic(cleaning_up):
            start = time.monotonic()
            yield
        if connection.vendor == "sqlite":
            end = time.monotonic()
            self._next_turn = end + min(0.11, (end - start) / 3)

    def give_way(self) -> None:
        """Wait out the gap after the last turn, where work outside a transaction has not filled it."""
        time.sleep(max(0, self._next_turn - time.monotonic()))

    def delete_all(self, rows: QuerySet[Any], chunk: int = 20_000) -> None:
        """Delete in short transactions, also for a job that was cancelled."""
        while rows.exists():
            with self.turn(cleaning_up=True):
                rows.model._base_manager.filter(pk__in=rows.values("pk")[:chunk]).delete()

    def progress(self, share: float, step: str) -> None:
        if time.monotonic() - self._reported > 0.25:
            self._touch(False, progress=min(share, 1.0), step=_storable(step))
            self._reported = time.monotonic()

    def finish(self, **result: Any) -> None:
        self._touch(False, status=Status.DONE, progress=1, step="", result=result, finished=timezone.now())
        self.job.status = Status.DONE

    def finish_after(self, parts: Iterable[Job], step: str = "Counting the votes", **result: Any) -> None:
        """Like `finish`, but the job is done only once these jobs are. It gives up its lock and its consumer."""
        if not (parts := list(parts)):
            self.finish(**result)
            return
        queueing.add_parts(self.job, parts)
        self._touch(False, waiting=True, lock="", progress=0.95, step=step, result=result)
        self.job.waiting = True

    def finish_anyway(
        self, parts: Iterable[Job] = (), step: str = "Counting the votes", **result: Any
    ) -> None:
        """`finish_after` for a job whose change shows already, so that it is too late to cancel it."""
        with self.atomic(cleaning_up=True):
            self.row.update(cancelled=False)
            self.finish_after(parts, step, **result)

    def _touch(self, cleaning_up: bool, **changes: Any) -> None:
        row = self.row if cleaning_up else self.row.filter(cancelled=False)
        if not row.update(heartbeat=timezone.now(), **changes):
            raise InputError(queueing.CANCELLED) if self.row.exists() else Lost()


#: By kind of job.
handlers: dict[str, Callable[[JobContext], None]] = {}


def execute(job_id: int) -> bool:
    """Run a job if it is queued and its turn has come. A second delivery finds nothing to do."""
    job = None if _stopping.is_set() else _claim(job_id)
    if job is None:
        return False
    started = time.monotonic()
    with logging_with(job=job.pk, kind=job.kind, attempt=job.attempts):
        log.info("Job started")
        outcome = _run(context := JobContext(job))
        log.info("Job %s", outcome, extra={"fields": {"ms": round(1000 * (time.monotonic() - started))}})
        queueing.after_end(job)
    context.give_way()
    return True


def execute_next(queue: str) -> bool:
    """Run the oldest ready job of the project that was served least lately, so that none holds up another."""
    ahead = Job.objects.filter(
        Q(status=Status.RUNNING) | Q(status=Status.QUEUED, pk__lt=OuterRef("pk")), lock=OuterRef("lock")
    )
    ready = Job.objects.filter(
        Q(not_before=None) | Q(not_before__lte=timezone.now()),
        Q(lock="") | ~Exists(ahead.filter(status__in=PENDING)),
        status=Status.QUEUED,
        queue=queue,
    )
    started = Job.objects.filter(project=OuterRef("project"), started__isnull=False).order_by("-started")
    while not _stopping.is_set() and (firsts := list(ready.values("project").annotate(first=Min("pk")))):
        heads = Job.objects.filter(pk__in=[row["first"] for row in firsts])
        fair = heads.order_by(Subquery(started.values("started")[:1]).asc(nulls_first=True), "pk")
        if any(map(execute, fair.values_list("pk", flat=True))):
            return True
    return False


def holding_up(job: Job) -> Job | None:
    """The next job to run for this one to end: one ahead in its line, itself or a part. None once it has ended."""
    own = Job.objects.filter(pk=job.pk, status__in=PENDING).first()
    if own is None:
        return None
    line = Job.objects.filter(lock=own.lock).exclude(lock="")
    if own.waiting:
        line = Job.objects.filter(groups__in=own.project.jobs.filter(waiting=True, pk__lte=own.pk))
    return line.filter(status__in=PENDING).order_by("pk").first() or own


def _run(context: JobContext) -> str:
    try:
        with _holding(context):
            handlers[context.job.kind](context)
            if context.job.status != Status.DONE and not context.job.waiting:
                context.finish()
        return "done"
    except Lost:
        return "taken over"
    except (OperationalError, InterfaceError) as error:
        log.warning("The job lost the database: %s", error)
        connection.close_if_unusable_or_obsolete()
        # If the database is still away this raises too, and the sweep requeues the job.
        give_back(context.row, f"The database failed: {error}")
        return "interrupted"
    except Exception as error:
        fail(context.row, explain(error))
    except KeyboardInterrupt:
        fail(context.row, "Interrupted.")
        raise
    return "failed"


def explain(error: Exception) -> str:
    """What to tell the user of an error that is being handled. A crash is logged, and a refusal is not."""
    if isinstance(error, InputError):
        return _storable(str(error))
    if isinstance(error, MemoryError):
        return "The server ran out of memory."
    if isinstance(error, OSError):
        log.exception("The job could not use its files")
        return _storable(f"A file could not be read or written: {error.strerror or error}.")
    log.exception("The job crashed")
    return f"Something went wrong on our side ({type(error).__name__}). The log has the details."


def stop() -> None:
    """This process is about to end: take no more jobs, and queue again those that it runs."""
    _stopping.set()
    for context in list(_held):
        give_back(context.row, "The server was stopped while it ran.")


def fail(jobs: QuerySet[Job], reason: str) -> None:
    jobs.update(status=Status.FAILED, error=_storable(reason), step="", finished=timezone.now())


def give_back(jobs: QuerySet[Job], reason: str) -> None:
    """Queue interrupted jobs again, unless they have had all their attempts."""
    fail(jobs.filter(cancelled=True), queueing.CANCELLED)
    fail(jobs.filter(attempts__gte=MAX_ATTEMPTS), f"Gave up after {MAX_ATTEMPTS} attempts. {reason}")
    jobs.update(status=Status.QUEUED, progress=0, step="Interrupted; waiting to start again", heartbeat=None)


def _claim(job_id: int) -> Job | None:
    queued = Job.objects.filter(pk=job_id, status=Status.QUEUED)
    job = queued.first()
    if job is None:
        return None
    ahead = Q(status=Status.RUNNING) | Q(status=Status.QUEUED, pk__lt=job_id)
    if job.lock and Job.objects.filter(ahead, lock=job.lock).exists():
        return None
    now = timezone.now()
    try:
        with transaction.atomic():
            claimed = queued.filter(attempts=job.attempts).update(
                status=Status.RUNNING, attempts=F("attempts") + 1, heartbeat=now, started=now, step=""
            )
    except IntegrityError:  # Another job has just taken the lock, and passes it on when it ends.
        return None
    job.status, job.attempts = Status.RUNNING, job.attempts + 1
    return job if claimed else None


@contextmanager
def _holding(context: JobContext) -> Iterator[None]:
    ended = threading.Event()

    def beat() -> None:
        while not ended.wait(_beat_seconds()):
            try:
                context.row.update(heartbeat=timezone.now())
            except Error as error:
                log.warning("Job %s missed a heartbeat: %s", context.job.pk, error)
            finally:
                connection.close()

    _held.add(context)
    threading.Thread(target=beat, name=f"heartbeat-{context.job.pk}", daemon=True).start()
    try:
        yield
    finally:
        ended.set()
        _held.discard(context)


def _beat_seconds() -> float:
    return settings.JOB_LOST_SECONDS / 6


def _storable(text: str) -> str:
    return text.replace("\0", "").encode(errors="replace").decode()
