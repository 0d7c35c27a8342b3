"""What the import commands share: finding the project, and running a job in this process."""

import sys
import threading
import time
from argparse import ArgumentParser
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from django.core.files import File
from django.core.management import BaseCommand, call_command
from django.db import Error, OperationalError, connection
from tqdm import tqdm

from aggregation import InputError
from aggregation.pixels import printable
from crowdweb.accounts.projects import creating
from crowdweb.accounts.projects.models import Project
from crowdweb.core.jobs import queueing, runner
from crowdweb.core.jobs.models import PENDING, Job, Status
from crowdweb.core.jobs.sweep import sweep
from crowdweb.core.paging import as_number
from crowdweb.imports import uploads
from crowdweb.imports.models import Import, State


class ImportCommand(BaseCommand):
    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--project", required=True, help="Its name or id. A new name creates it.")

    @contextmanager
    def project(self, wanted: str, paths: list[Path]) -> Iterator[Project]:
        """A project that was made for files which are then refused does not stay."""
        for path in paths:
            path.stat()
        try:
            call_command("migrate", verbosity=0, interactive=False)
            found = find_project(wanted)
            project = found or creating.create(wanted.strip(), None)
            try:
                yield project
            finally:
                if not found and project.imports.filter(state=State.DONE).exists():
                    self.say(f"Created the project {project} (id {project.pk}), which superusers can open.")
                elif not found and not project.jobs.filter(status__in=PENDING).exists():
                    project.delete()
        except OperationalError as error:
            raise InputError(f"The database failed: {error}") from error

    def load(self, project: Project, files: Sequence[File], mapping: dict[str, Any], **how: Any) -> None:
        source = uploads.start(project, files, mapping, user=None, **how)
        assert source.job
        try:
            with _progress(source.job):
                self._run(source.job)
        except KeyboardInterrupt:
            queueing.cancel(source.job)
            uploads.forget_files(source.uploads.all())
            raise
        source.refresh_from_db()
        if source.job.status != Status.DONE:
            raise InputError(source.job.error)
        for note in source.report["notes"]:
            self.say(note)
        self.stdout.write(_summary(source))

    def say(self, text: str) -> None:
        self.stderr.write(text, style_func=str)

    def _run(self, job: Job) -> None:
        """No server need be running, so this also runs the jobs that are ahead in the project's line."""
        waited_for = job
        while first := runner.holding_up(job):
            if first.pk < job.pk and first.lock == job.lock and first != waited_for:
                self.say(f"Waiting for: {first}")
                waited_for = first
            if not runner.execute(first.pk):
                sweep()
                time.sleep(0.3)


def find_project(wanted: str) -> Project | None:
    name = wanted.strip()
    if not name or len(name) > 200 or printable(name) != name:
        raise InputError("--project takes an id, or a name of up to 200 characters.")
    found = list(Project.objects.filter(name=name))
    if as_number(name):
        found = list({*found, *Project.objects.filter(pk=name)})
    if len(found) > 1:
        listed = ", ".join(f"{project} (id {project.pk})" for project in sorted(found, key=lambda p: p.pk))
        raise InputError(f"--project {name} could be any of: {listed}. Give an id or name that only one has.")
    return found[0] if found else None


@contextmanager
def _progress(job: Job) -> Iterator[None]:
    """From the job's row, as a Celery worker may be the one that runs it. A log gets a line now and then."""
    stop = threading.Event()

    def show() -> None:
        layout = "{percentage:3.0f}% |{bar:25}| {elapsed} {desc}"
        with tqdm(total=1, bar_format=layout, leave=False, disable=None) as bar:
            while not stop.wait(5 if bar.disable else 0.25):
                with suppress(Error, Job.DoesNotExist):
                    bar.n, step = Job.objects.values_list("progress", "step").get(pk=job.pk)
                    if bar.disable:
                        print(f"{bar.n:.0%} {step}", file=sys.stderr)
                    else:
                        bar.set_description_str(step)
        connection.close()

    thread = threading.Thread(target=show, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def _summary(source: Import) -> str:
    sentences = {
        "votes": "Read {read:,} votes: {new:,} new, {updated:,} updated, {known:,} already known.",
        "pictures": "Read {read:,} pictures: {new:,} new, {replaced:,} replaced, {known:,} already known. "
        "{images:,} images got one.",
        "features": "Read {rows:,} rows of features, which a server stores.",
        "metadata": "Read metadata for {images:,} images.",
        "labels": "Read {read:,} labels: {new:,} new, {known:,} already known.",
        "definitions": "Read {read:,} names or definitions, for {synsets:,} of the project's synsets.",
    }
    report = source.report
    parts = [text.format(**report[name]) for name, text in sentences.items() if name in report]
    if report["skipped"]:
        reasons = ", ".join(f"{reason} ({number:,})" for reason, number in sorted(report["skipped"].items()))
        parts.append(f"Listed on the page {source.get_absolute_url()}: {reasons}.")
    return f"{source.name}: {' '.join(parts)}"
