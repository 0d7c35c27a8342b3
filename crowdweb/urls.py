"""Each `urls.py` of an app or its sub-packages has `pages`, for browsers, and `routes`, for the REST API."""

from django.urls import include, path
from drf_spectacular.views import SpectacularAPIView, SpectacularSwaggerSplitView

from crowdweb.core.apps import modules_named

apps = modules_named("urls")
routes = [route for app in apps for route in app.routes]
api = [
    # Django tries them in order, and workers send by far the most requests.
    *sorted(routes, key=lambda route: not str(route.pattern).startswith("collect/")),
    path("schema/", SpectacularAPIView.as_view(), name="schema"),
    path("docs/", SpectacularSwaggerSplitView.as_view(url_name="api:schema"), name="docs"),
]
urlpatterns = [path("api/v1/", include((api, "api"))), *(page for app in apps for page in app.pages)]

handler400 = "crowdweb.core.errors.bad_request"
handler404 = "crowdweb.core.errors.not_found"
handler500 = "crowdweb.core.errors.server_error"
