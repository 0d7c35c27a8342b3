from crowdweb.accounts import passwords, tokens
from crowdweb.accounts.models import Token
from tests.conftest import PASSWORD
from tests.routes.table import Route

ONCE = {"password": "purple otter 9"}
NEW = ONCE | {"again": "purple otter 9"}


def of_viewer(world):
    return [world.viewer.pk]


def of_link(world):
    return [passwords.start_reset(world.viewer)]


def of_own_token(world):
    tokens.create(world.caller, "spare")
    return [Token.objects.latest("pk").pk]


ROUTES = [
    Route("sign-in", "anonymous"),
    Route("sign-in", "anonymous", method="post", data=lambda w: {"username": "viewer", "password": PASSWORD}),
    Route("sign-out", "anonymous", method="post"),
    Route("account", "outsider"),
    Route("account", "outsider", method="post", data=lambda w: {"name": "script"}),
    Route("account", "outsider", method="post", data=lambda w: {"old": PASSWORD, **NEW}),
    Route("token-revoke", "outsider", of_own_token, "post", personal=True),
    Route("users", "superuser"),
    Route("users", "superuser", method="post", data=lambda w: {"username": "newcomer"}),
    Route("users", "superuser", method="post", data=lambda w: {"reset": "viewer"}),
    Route("user-change", "superuser", of_viewer, "post", lambda w: {"action": "promote"}),
    Route("reset-password", "anonymous", of_link),
    Route("reset-password", "anonymous", of_link, "post", lambda w: NEW),
    Route("api:account", "outsider"),
    Route("api:password-change", "outsider", method="post", data=lambda w: {"old": PASSWORD, **ONCE}),
    Route("api:reset-password", "anonymous", method="post", data=lambda w: {"secret": of_link(w)[0], **ONCE}),
    Route("api:tokens", "outsider"),
    Route("api:tokens", "outsider", method="post", data=lambda w: {"name": "script"}),
    Route("api:token", "outsider", of_own_token, "delete", personal=True),
    Route("api:users", "superuser"),
    Route("api:users", "superuser", method="post", data=lambda w: {"username": "newcomer"}),
    Route("api:user", "superuser", of_viewer, "patch", lambda w: {"superuser": True}),
    Route("api:user-reset", "superuser", of_viewer, "post"),
]
