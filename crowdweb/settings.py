"""The one settings file. Everything that an installation may change comes from the environment."""

import os
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from django.http.request import split_domain_port

from aggregation import InputError
from crowdweb import environment as env

PACKAGE = Path(__file__).parent
#: Holds `templates` and `static`: the top of a checkout, and the package itself in a wheel.
ASSETS = PACKAGE if (PACKAGE / "templates").is_dir() else PACKAGE.parent
HOME = Path(env.text("CROWDWEB_HOME", "~/.crowdweb")).expanduser().resolve()
HOME.mkdir(mode=0o700, parents=True, exist_ok=True)

DEBUG = False
SECRET_KEY = env.text("CROWDWEB_SECRET_KEY") or env.stored_secret(HOME / "secret-key")
ALLOWED_HOSTS = ["127.0.0.1", "localhost", "[::1]"]
#: The address that users type, when that is not this machine's own.
PUBLIC_URL = ""
if _site := env.site("CROWDWEB_URL"):
    PUBLIC_URL = f"{_site.scheme}://{_site.netloc.lower()}"
    ALLOWED_HOSTS.append(split_domain_port(_site.netloc)[0])
    CSRF_TRUSTED_ORIGINS = [PUBLIC_URL]
if PUBLIC_URL.startswith("https:"):
    # Neither server speaks TLS, so there is a proxy in front.
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
    SECURE_HSTS_SECONDS = 365 * 24 * 3600
    # HSTS for subdomains, and preloading, bind other sites too. That is for the domain's owner to decide.
    SILENCED_SYSTEM_CHECKS = ["security.W005", "security.W021"]

INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django_htmx",
    "rest_framework",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "crowdweb.core",
    "crowdweb.accounts",
    "crowdweb.synsets",
    "crowdweb.votes",
    "crowdweb.imports",
    "crowdweb.runs",
    "crowdweb.collecting",
    "crowdweb.experts",
    "crowdweb.review",
    "crowdweb.releases",
    "crowdweb.server",
]
MIDDLEWARE = [
    "crowdweb.server.middleware.probes",
    "crowdweb.server.middleware.behind_proxy",
    "crowdweb.server.middleware.request_log",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "csp.middleware.CSPMiddleware",
    "crowdweb.server.middleware.whole_downloads",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "crowdweb.accounts.middleware.SignInMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "crowdweb.core.errors.RefusalMiddleware",
    "crowdweb.core.once.OnceMiddleware",
]
ROOT_URLCONF = "crowdweb.urls"
WSGI_APPLICATION = "crowdweb.wsgi.application"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [ASSETS / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ],
            "builtins": ["crowdweb.core.templatetags.pages", "django.contrib.humanize.templatetags.humanize"],
        },
    }
]
TIME_ZONE = "UTC"
USE_I18N = False

# Data

DATABASES: dict[str, Any] = {
    "default": env.database("DATABASE_URL")
    or {"ENGINE": "django.db.backends.sqlite3", "NAME": HOME / "crowdweb.sqlite3"}
}
if DATABASES["default"]["ENGINE"].endswith("sqlite3"):
    # Without all three, writers that meet get "database is locked". Every atomic() now holds the write
    # lock, so compute outside transactions.
    DATABASES["default"]["OPTIONS"] = {
        "init_command": "PRAGMA journal_mode=WAL; PRAGMA cache_size=-64000; PRAGMA journal_size_limit=67108864",
        "transaction_mode": "IMMEDIATE",
        "timeout": 30,
    }
    # A new connection reads the whole schema, which costs more than a worker's request.
    DATABASES["default"]["CONN_MAX_AGE"] = 60
else:
    DATABASES["default"] |= {"CONN_MAX_AGE": 60, "CONN_HEALTH_CHECKS": True}
    # PgBouncer in transaction mode would look for a cursor on another connection than the one that has it.
    DATABASES["default"]["DISABLE_SERVER_SIDE_CURSORS"] = True
    DATABASES["default"].setdefault("OPTIONS", {}).setdefault("connect_timeout", 10)
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

MEDIA_ROOT = HOME / "files"
STORAGES: dict[str, Any] = {
    "default": {"BACKEND": "crowdweb.server.storage.disk.DiskStorage"},
    "staticfiles": {"BACKEND": "django.contrib.staticfiles.storage.StaticFilesStorage"},
}
if _bucket := env.text("CROWDWEB_S3_BUCKET"):
    if not find_spec("storages"):
        raise InputError("CROWDWEB_S3_BUCKET needs the s3 extra. In the checkout, run: pip install '.[s3]'")
    # boto3 reads the credentials and the region from its usual AWS_* variables.
    STORAGES["default"] = {
        "BACKEND": "crowdweb.server.storage.s3.S3Storage",
        "OPTIONS": {
            "bucket_name": _bucket.partition("/")[0],
            "location": _bucket.partition("/")[2].strip("/"),
            "endpoint_url": env.text("AWS_ENDPOINT_URL") or None,
        },
    }
STATIC_URL = "/static/"
STATICFILES_DIRS = [ASSETS / "static"]
# Static files are served from where the wheel put them, so there is no collectstatic step.
WHITENOISE_USE_FINDERS = True

#: The most that a request may hold besides files: 1.6 KB for each item of the longest list that the API takes.
DATA_UPLOAD_MAX_MEMORY_SIZE = 32 * 1024**2
MAX_IMAGE_PIXELS = env.number("CROWDWEB_MAX_IMAGE_PIXELS", 100_000_000)
#: Makes features from pictures: a name on Hugging Face, or a folder.
FEATURES_MODEL = env.text("CROWDWEB_MODEL", "google/siglip2-base-patch16-224+facebook/dinov2-small")

# Jobs

REDIS_URL = env.text("REDIS_URL") if env.url("REDIS_URL", "redis://HOST:6379/0", "redis", "rediss") else ""
CELERY_BROKER_URL = REDIS_URL or "memory://localhost/"
if REDIS_URL.lower().startswith("rediss:"):
    # Celery's default is to trust any certificate. `ssl_…` parameters in the URL take the place of these.
    CELERY_BROKER_USE_SSL = {"ssl_cert_reqs": "required", "ssl_check_hostname": True}
# A job's row is the truth and the sweep sends again what was lost, so a silent broker is given up on fast.
CELERY_BROKER_TRANSPORT_OPTIONS = (
    {"socket_timeout": 2, "socket_connect_timeout": 2, "max_retries": 0}
    if REDIS_URL
    else {"polling_interval": 0.05}
)
CELERY_TASK_PUBLISH_RETRY = False
CELERY_TASK_IGNORE_RESULT = True
CELERY_BROKER_CONNECTION_MAX_RETRIES = None
CELERY_BROKER_CONNECTION_RETRY_ON_STARTUP = True
# Together, these keep a busy Celery worker from holding a job that an idle one could take.
CELERY_WORKER_PREFETCH_MULTIPLIER = 1
CELERY_TASK_ACKS_LATE = True
CELERY_WORKER_CANCEL_LONG_RUNNING_TASKS_ON_CONNECTION_LOSS = False
# Or Celery would connect to the database anew for every job, which can take as long as a small run.
CELERY_DB_REUSE_MAX = 1000
# Jobs are cancelled through their rows.
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False
#: A running job whose heartbeat is older than this is taken for lost.
JOB_LOST_SECONDS = env.number("CROWDWEB_JOB_LOST_SECONDS", 30)
#: Runs, snapshots and jobs that nothing refers to are pruned at this age.
KEEP_DAYS = env.number("CROWDWEB_KEEP_DAYS", 30)

# Accounts and safety

AUTH_USER_MODEL = "accounts.User"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"}
    for name in ("UserAttributeSimilarity", "MinimumLength", "CommonPassword", "NumericPassword")
]
PASSWORD_RESET_TIMEOUT = 3 * 24 * 3600
LOGIN_URL = "sign-in"
LOGIN_REDIRECT_URL = "home"
LOGOUT_REDIRECT_URL = "sign-in"
CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": ["'self'"],
        # Exports name remote pictures, which the browser loads itself.
        "img-src": ["'self'", "http:", "https:", "data:"],
        "style-src-attr": ["'unsafe-inline'"],
        "object-src": ["'none'"],
        "base-uri": ["'none'"],
        "form-action": ["'self'"],
        "frame-ancestors": ["'none'"],
    }
}

# REST

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": [
        "crowdweb.accounts.tokens.BearerToken",
        "rest_framework.authentication.SessionAuthentication",
    ],
    "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.IsAuthenticated"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_PARSER_CLASSES": ["rest_framework.parsers.JSONParser"],
    "DEFAULT_CONTENT_NEGOTIATION_CLASS": "crowdweb.core.api.FirstRenderer",
    "DEFAULT_METADATA_CLASS": None,
    "DEFAULT_SCHEMA_CLASS": "crowdweb.core.schema.AutoSchema",
    "EXCEPTION_HANDLER": "crowdweb.core.errors.api_exception_handler",
    "TEST_REQUEST_DEFAULT_FORMAT": "json",
}
SPECTACULAR_SETTINGS = {
    "TITLE": "Crowdweb",
    "DESCRIPTION": (
        "**Your token** is `tokenAuth`. Make one under [Password and tokens](/account/), and send it as "
        "`Authorization: Bearer TOKEN`. *Try it out* needs none, since your browser is signed in "
        "(`cookieAuth`). `workerToken` is for a crowd's workers, and opens only `collect/`.\n\n"
        "Slow work answers 202 with a job to poll."
    ),
    "VERSION": "1",
    "SCHEMA_PATH_PREFIX": "/api/v1",
    "COMPONENT_SPLIT_REQUEST": True,
    "SERVE_INCLUDE_SCHEMA": False,
    # Text, since it names a function of reference.js.
    "SWAGGER_UI_SETTINGS": "{deepLinking: true, filter: true, plugins: [searchRoutes]}",
    "SWAGGER_UI_DIST": "SIDECAR",
    "SWAGGER_UI_FAVICON_HREF": "/static/icon.svg",
    "POSTPROCESSING_HOOKS": ["crowdweb.core.schema.add_refusals", "crowdweb.core.schema.explain_tokens"],
}

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"lines": {"()": "crowdweb.server.logs.Formatter", "plain": os.isatty(2)}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "lines"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "crowdweb": {"level": env.choice("CROWDWEB_LOG_LEVEL", "warning", "info", "error").upper()},
        "django": {"handlers": [], "level": "WARNING"},
        "django.request": {"level": "ERROR"},
        "gunicorn.error": {"handlers": [], "propagate": True},
        "waitress.queue": {"level": "ERROR"},
    },
}
