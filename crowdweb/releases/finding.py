"""What `?release=NAME` and `?run=ID` stand for, in a project that the user may read."""

from django.db.models import QuerySet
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


def parts_of(synset: Synset) -> QuerySet[Part]:
    """In all releases. A question's are its tags'."""
    parts = Part.objects.filter(release__project=synset.project_id)
    return parts.filter(question=synset.key) if synset.has_tags else parts.filter(key=synset.key)


def part_of(release: Release, synset: Synset) -> Part:
    part = parts_of(synset).filter(release=release).select_related("arrays").order_by("-size").first()
    if part is None:
        raise Http404(f"The release {release} does not have this synset.")
    return part
