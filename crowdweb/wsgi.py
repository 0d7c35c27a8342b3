import os

from django.core.wsgi import get_wsgi_application

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "crowdweb.settings")
django_application = get_wsgi_application()

from crowdweb.server.chunked import measured  # noqa: E402  It needs the settings.

application = measured(django_application)
