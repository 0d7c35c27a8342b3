"""What `?release=NAME` and `?run=ID` stand for, in a project that the user may read."""

from django.http import Http404

from aggregation import InputError
from crowdweb.accounts.projects.models import Project
from crowdweb.releases.models import Part, Release
from crowdweb.runs.models import Run
from crowdweb.synsets.models import Synset


def release_named(project: Project, name: str) -> Release:
    release = project.releases.visible().filter(name=name).first() if name.isprintable() else None
    if release is None:
        raise Http404(f"The project has no release named {name}.")
    return release


def finished_run(synset: Synset, pk: int) -> Run:
    run = Run.objects.whole().filter(synset=synset, pk=pk).first()
    if run is None:
        raise Http404("This synset has no such run.")
    if run.arrays is None:
        raise InputError(f"Run {run.pk} has no results: it is {run.status}. {run.failure}".strip())
    return run


def part_of(release: Release, synset: Synset) -> Part:
    part = release.parts.select_related("arrays").filter(key=synset.key).first()
    if part is None:
        raise Http404(f"The release {release} does not have this synset.")
    return part
