import io
from pathlib import PurePosixPath

from django.http import FileResponse, Http404, HttpRequest
from django.views.decorators.cache import cache_control
from django.views.decorators.http import require_safe

from crowdweb.accounts.projects.access import fetch
from crowdweb.accounts.projects.models import Role
from crowdweb.core.files import read_picture
from crowdweb.synsets.models import Picture


@require_safe
@cache_control(private=True, max_age=3600)
def picture(request: HttpRequest, pk: int, field: str) -> FileResponse:
    name = getattr(fetch(request, Picture.objects.select_related("project"), pk, Role.VIEWER), field).name
    if not (found := read_picture(name)):
        raise Http404("The picture's file is missing.")
    data, extension = found
    return FileResponse(io.BytesIO(data), filename=PurePosixPath(name).stem + extension)
