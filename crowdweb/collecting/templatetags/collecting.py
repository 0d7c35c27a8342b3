from typing import Any

from django import template

from crowdweb.accounts.models import User
from crowdweb.accounts.projects.models import Role
from crowdweb.collecting.models import Collection, State

register = template.Library()


@register.inclusion_tag("collecting/_to_vote_on.html")
def to_vote_on(user: User) -> dict[str, Any]:
    """The open collections that are for this user's teams. For an annotator, there is nothing else to see."""
    memberships = user.memberships.filter(project__deleted=None)
    collections = Collection.objects.filter(
        project__in=memberships.values("project"), members_only=True, state=State.OPEN
    )
    return {
        "collections": collections.select_related("project").order_by("-pk"),
        "annotates": memberships.filter(role=Role.ANNOTATOR).exists(),
    }
