from typing import Any

from django import template
from django.db.models import F, Sum

from crowdweb.accounts.models import User
from crowdweb.collecting.models import Collection, State
from crowdweb.collecting.workers.models import Participant
from crowdweb.synsets.models import Synset

register = template.Library()


@register.inclusion_tag("collecting/_to_vote_on.html")
def to_vote_on(user: User, only_votes: bool) -> dict[str, Any]:
    """The collections of this user's teams that are open, each with their progress."""
    own = Participant.objects.filter(tokens__user=user)
    done = dict(own.values_list("collection", F("answers") + F("skips")))
    projects = user.memberships.filter(project__deleted=None).values("project")
    collections = Collection.objects.filter(project__in=projects, members_only=True, state=State.OPEN)
    asked = Sum(F("parts__images") - F("parts__set_aside"))
    listed = collections.annotate(images=asked).select_related("project").order_by("-pk")
    return {"collections": [(one, done.get(one.pk, 0)) for one in listed], "only_votes": only_votes}


@register.filter
def bought_by_doubt(synset: Synset) -> bool:
    """Whether doubtful images got more votes than others, which a fixed overlap does not do."""
    asking = Collection.objects.filter(parts__synset=synset.owner, votes_per_image=None, source__state="live")
    return asking.filter(participants__votes__gt=0).exists()
