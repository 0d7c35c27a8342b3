from typing import Any

from django import template

from crowdweb.accounts.projects.models import Project
from crowdweb.core import navigation
from crowdweb.synsets.models import Synset

register = template.Library()


@register.inclusion_tag("_tabs.html", takes_context=True)
def tabs(context: template.Context, owner: Project | Synset) -> dict[str, Any]:
    request = context["request"]
    tabs, pages = navigation.links(owner, request.access.role, request.resolver_match.url_name)
    return {"label": type(owner).__name__, "tabs": tabs, "pages": pages}
