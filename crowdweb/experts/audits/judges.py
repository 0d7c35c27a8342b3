"""Several experts on one sample: where each starts, and what their answers add up to."""

from collections.abc import Collection, Sequence
from typing import TypeVar

from django.db.models import Q

from crowdweb.accounts.models import User
from crowdweb.accounts.projects.models import Member, Role
from crowdweb.experts.models import Mark

T = TypeVar("T")
#: On the tile of an image that another expert has dealt with. Their answer would unblind this one.
JUDGED, DIFFERS = "judged", "judges differ"
DIFFERENCE = "Another expert judged that image differently, so it counts as ambiguous until you agree."


def in_own_order(samples: Sequence[T], first_drawn: int, project_id: int, user: User) -> list[T]:
    """Each of the project's experts starts at another place, so that they share the work. Stand-ins stay last."""
    members = Member.objects.filter(project=project_id, role__gte=Role.EXPERT).values("user")
    users = User.objects.filter(Q(pk__in=members) | Q(is_superuser=True))
    experts = list(users.order_by("pk").values_list("pk", flat=True))
    start = first_drawn * experts.index(user.pk) // len(experts)
    return [*samples[start:first_drawn], *samples[:start], *samples[first_drawn:]]


def opinions(answers: Collection[str]) -> set[str]:
    """One who could not see the image has no quarrel with one who could."""
    return set(answers) - {Mark.UNSEEN} or set(answers)


def agreed(answers: Collection[str]) -> str:
    """What experts dispute is not definite. Empty if nobody has answered."""
    said = opinions(answers)
    return Mark.AMBIGUOUS.value if len(said) > 1 else next(iter(said), "")


def on_choice(answers: Collection[str], choice: str) -> list[str]:
    """The answers as they bear on one choice. Judges who name two others agree that it is not that one."""
    return [("positive" if a == choice else "negative") if a.isdigit() else a for a in answers]


def remark(answers: Collection[str], own: bool) -> str:
    """What the screen says of the others' answers, to an expert who has given their `own` or has not."""
    if own:
        return DIFFERS if len(opinions(answers)) > 1 else ""
    return JUDGED if answers else ""
