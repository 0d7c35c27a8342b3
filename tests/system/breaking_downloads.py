"""Crowdweb's middleware around downloads that go wrong, as a WSGI application.

`/api/v1/FAULT.EXTENSION` is `whole`, `fails` while it is being made, or is `cut` while it is being sent.
"""

import io
import zipfile

from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.urls import path

from crowdweb.core.downloads import download

LINES = b"1.jpg,cat\r\n" * 100_000


def content(extension):
    if extension != "zip":
        return LINES
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr(zipfile.ZipInfo("labels.csv"), LINES)
    return packed.getvalue()


@login_not_required
def view(request, fault, extension):
    def chunks():
        yield content(extension)[:550_000]
        if fault == "fails":
            raise OSError("The store has gone.")
        yield content(extension)[550_000:]

    return download(chunks(), fault, extension)


urlpatterns = [path("api/v1/<fault>.<extension>", view)]
handler500 = "crowdweb.core.errors.server_error"


def application(environ, start_response):
    from crowdweb.wsgi import application as crowdweb

    settings.ROOT_URLCONF = __name__
    for chunk in crowdweb(environ, start_response):
        yield chunk
        if "/cut." in environ["PATH_INFO"]:
            raise OSError("The server has gone.")
