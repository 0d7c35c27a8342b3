import gc
import os

from django.core.wsgi import get_wsgi_application
from django.urls import reverse

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "crowdweb.settings")
django_application = get_wsgi_application()

from crowdweb.server.chunked import measured  # noqa: E402  It needs the settings.

application = measured(django_application)
# Import every view now, and spare the garbage collector from walking all that again in the middle of a request.
reverse("home")
gc.freeze()
