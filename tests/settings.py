"""The real settings, in a home of their own. With DATABASE_URL set, the suite runs on PostgreSQL."""

import atexit
import os
import shutil
import tempfile

os.environ["CROWDWEB_HOME"] = tempfile.mkdtemp(prefix="crowdweb-tests-")
os.environ.pop("REDIS_URL", None)
atexit.register(shutil.rmtree, os.environ["CROWDWEB_HOME"], ignore_errors=True)

from crowdweb.settings import *  # noqa: E402, F403
from crowdweb.settings import DATABASES, HOME  # noqa: E402

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
FEATURES_MODEL = str(HOME / "no-model")  # So that no test downloads one.
WHITENOISE_AUTOREFRESH = True  # Spares each test client a scan of the static files.
if DATABASES["default"]["ENGINE"].endswith("sqlite3"):
    # A file, not memory, so that the live server's threads meet the same locks as in use.
    DATABASES["default"]["TEST"] = {"NAME": HOME / "test.sqlite3"}
    DATABASES["default"]["OPTIONS"]["init_command"] += "; PRAGMA synchronous=OFF"
    DATABASES["default"]["OPTIONS"]["cached_statements"] = 2000  # Every test repeats much the same queries.
