"""The tabs of a project and of a synset. Which one is current follows from the name of the URL."""

from collections.abc import Callable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

from django.urls import reverse

from crowdweb.accounts.projects.models import Project, Role
from crowdweb.imports import originals
from crowdweb.review import history
from crowdweb.synsets.models import Synset


@dataclass(frozen=True)
class Page:
    title: str
    #: The name of its URL, which takes the project's or the synset's id.
    name: str
    #: Patterns for the names of the URLs that lie under it.
    below: tuple[str, ...] = ()
    role: Role = Role.VIEWER
    count: Callable[[Any], int] | None = None
    #: For a page that some synsets have nothing to show on.
    shown_if: Callable[[Any], object] | None = None
    #: Whether a question of tags has it, and whether each of its tags does.
    for_question: bool = True
    for_tag: bool = True

    def holds(self, name: str) -> bool:
        return any(fnmatchcase(name, pattern) for pattern in (self.name, *self.below))


#: A tab opens the first of its pages that the member's role allows.
PROJECT = {
    "Synsets": [Page("Synsets", "project", ("new-synset", "collection*"))],
    "Imports": [Page("Imports", "imports", ("import*", "upload", "features"))],
    "Releases": [Page("Releases", "releases", ("release*", "project-export", "dataset*", "audit*"))],
    "Settings": [
        Page("Project", "project-settings", role=Role.ADMIN),
        Page("Members", "members"),
        Page("Jobs", "jobs", role=Role.ADMIN),
    ],
}
SYNSET = {
    "Overview": [Page("Overview", "synset", ("synset-settings", "choices", "split-choice"))],
    "Images": [
        Page("Gallery", "images", ("image", "add-images", "remove-images")),
        Page("Map", "map", for_question=False),
        Page("Features", "synset-features"),
    ],
    "Votes": [
        Page("Collect", "collections", ("collection*",), Role.ADMIN, for_tag=False),
        Page("Workers", "workers", ("worker*",)),
        Page("Agreement", "agreement", for_question=False),
    ],
    "Label": [
        Page("Label", "label", ("round-outcome", "confirm", "label-again"), Role.EXPERT, for_tag=False)
    ],
    "Review": [
        Page("Data set", "suspects", shown_if=originals.of),
        Page("Disagreements", "disagreements", ("run",), shown_if=lambda synset: not synset.current.solo),
        Page("Doubts", "queue"),
        Page("Meeting", "meeting", shown_if=lambda synset: not synset.current.solo, for_question=False),
        Page("Disputes", "disputes", count=lambda synset: history.disputes(synset).count()),
        Page("Duplicates", "duplicates", for_question=False),
        Page(
            "Unlike others",
            "outliers",
            shown_if=lambda synset: hasattr(synset, "likeness"),
            for_question=False,
        ),
        Page("Runs", "runs", ("compare", "threshold"), for_question=False),
        Page("History", "history"),
    ],
    "Export": [
        Page("Error rate", "audits", ("audit*",)),
        Page("Labels", "export"),
        Page("Training set", "training-set"),
    ],
}


@dataclass(frozen=True)
class Link:
    title: str
    url: str
    current: bool
    name: str = ""
    count: int | None = None


def links(owner: Project | Synset, role: Role, here: str) -> tuple[list[Link], list[Link]]:
    """The tabs that a role may open, and the pages of the current one if it has several."""
    tabs, row = [], []
    for title, pages in (SYNSET if isinstance(owner, Synset) else PROJECT).items():
        if not (shown := [page for page in pages if _is_shown(page, owner, role)]):
            continue
        current = any(page.holds(here) for page in pages)
        tabs.append(Link(title, reverse(shown[0].name, args=[owner.pk]), current))
        if current and len(shown) > 1:
            row = [_link(page, owner, here) for page in shown]
    return tabs, row


def _is_shown(page: Page, owner: Any, role: Role) -> bool:
    if isinstance(owner, Synset) and (
        (owner.has_tags and not page.for_question) or (owner.question_id and not page.for_tag)
    ):
        return False
    return role >= page.role and (not page.shown_if or bool(page.shown_if(owner)))


def _link(page: Page, owner: Project | Synset, here: str) -> Link:
    count = page.count(owner) if page.count else None
    return Link(page.title, reverse(page.name, args=[owner.pk]), page.holds(here), page.name, count)
