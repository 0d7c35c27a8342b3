from django.core.files.storage import default_storage
from django.http import FileResponse, Http404, HttpRequest
from django.views.decorators.cache import cache_control
from django.views.decorators.http import require_safe

from crowdweb.projects.access import fetch
from crowdweb.projects.models import Role
from crowdweb.synsets.models import Picture


@require_safe
@cache_control(private=True, max_age=3600)
def picture(request: HttpRequest, pk: int, field: str) -> FileResponse:
    """The server chose the stored name, so its extension can be trusted for the content type."""
    name = getattr(fetch(request, Picture.objects.select_related("project"), pk, Role.VIEWER), field).name
    try:
        return FileResponse(default_storage.open(name), filename=name.rpartition("/")[2])
    except FileNotFoundError:
        raise Http404("The picture's file is missing.") from None
