"""Each app's `urls.py` has `pages`, for browsers, and `routes`, for the REST API."""

from importlib import import_module
from importlib.util import find_spec

from django.conf import settings
from django.urls import include, path
from drf_spectacular.views import SpectacularAPIView, SpectacularSwaggerSplitView

apps = [
    import_module(f"{name}.urls")
    for name in settings.INSTALLED_APPS
    if name.startswith("crowdweb.") and find_spec(f"{name}.urls")
]
api = [
    *(route for app in apps for route in app.routes),
    path("schema/", SpectacularAPIView.as_view(), name="schema"),
    path("docs/", SpectacularSwaggerSplitView.as_view(url_name="api:schema"), name="docs"),
]
urlpatterns = [*(page for app in apps for page in app.pages), path("api/v1/", include((api, "api")))]

handler400 = "crowdweb.web.errors.bad_request"
handler404 = "crowdweb.web.errors.not_found"
handler500 = "crowdweb.web.errors.server_error"
