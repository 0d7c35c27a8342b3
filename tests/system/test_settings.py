"""What the environment changes, seen from outside."""

import pytest
import requests

from tests.system.installation import Installation

PUBLIC = "https://crowdweb.example.org"


def test_the_deployment_check_is_clean(site):
    done = site.run("check", "--deploy", "--fail-level", "WARNING", CROWDWEB_URL=PUBLIC)
    assert "no issues" in done.stdout and not done.stderr


def test_each_installation_makes_its_own_secret_and_debug_is_off(site, tmp_path):
    def settings_of(installation):
        code = "from django.conf import settings; print(settings.DEBUG, settings.SECRET_KEY)"
        return installation.run("shell", "-v0", "-c", code, DEBUG="1", DJANGO_DEBUG="1").stdout.split()

    debug, secret = settings_of(site)
    assert debug == "False" and len(secret) >= 50
    assert settings_of(site)[1] == secret != settings_of(Installation(tmp_path / "other"))[1]
    assert all(path.stat().st_mode & 0o077 == 0 for path in (site.home, site.home / "secret-key"))


def test_behind_an_https_proxy(site):
    site.environment["CROWDWEB_URL"] = PUBLIC
    server = site.serve()
    password = server.output.split()[-1]
    proxied = {"Host": "crowdweb.example.org", "X-Forwarded-Proto": "https", "Origin": PUBLIC}

    def ask(method, path, **options):
        return requests.request(method, site.url + path, allow_redirects=False, **options)

    assert (
        ask("GET", "/sign-in/", headers={"Host": proxied["Host"]}).headers["Location"] == f"{PUBLIC}/sign-in/"
    )
    assert ask("GET", "/readyz").status_code == 200
    page = ask("GET", "/sign-in/", headers=proxied)
    assert "max-age" in page.headers["Strict-Transport-Security"]
    token = page.cookies.get_dict()["csrftoken"]
    form = {"username": "admin", "password": password, "csrfmiddlewaretoken": token}
    signed_in = ask("POST", "/sign-in/", data=form, headers=proxied | {"Cookie": f"csrftoken={token}"})
    assert signed_in.status_code == 302 and all(cookie.secure for cookie in signed_in.cookies)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("DATABASE_URL", "postgresql://me:hunter2/x@localhost/crowdweb"),
        ("REDIS_URL", "localhost:6379"),
        ("CROWDWEB_URL", f"{PUBLIC}/path"),
        ("CROWDWEB_LOG_LEVEL", "loud"),
        ("CROWDWEB_KEEP_DAYS", "-1"),
    ],
)
def test_a_bad_setting_is_named(site, name, value):
    refused = site.run("serve", check=False, **{name: value})
    assert refused.returncode == 1 and refused.stderr.startswith(f"crowdweb serve: {name} must")
    assert refused.stderr.count("\n") == 1 and "hunter2" not in refused.stderr
