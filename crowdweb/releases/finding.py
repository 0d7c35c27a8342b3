"""What `?release=NAME` stands for, in a project that the user may read."""

from django.http import Http404

from crowdweb.projects.models import Project
from crowdweb.releases.models import Part, Release
from crowdweb.synsets.models import Synset


def release_named(project: Project, name: str) -> Release:
    release = project.releases.visible().filter(name=name).first() if name.isprintable() else None
    if release is None:
        raise Http404(f"The project has no release named {name}.")
    return release


def part_of(release: Release, synset: Synset) -> Part:
    part = release.parts.select_related("arrays").filter(key=synset.key).first()
    if part is None:
        raise Http404(f"The release {release} does not have this synset.")
    return part
