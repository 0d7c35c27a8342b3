"""Chromium against a live server whose jobs run in the background. Only loopback is reachable."""

import shutil
import threading

import pytest
from django.db import connection
from django.test import Client
from playwright.sync_api import Locator, expect, sync_playwright

from tests import factories
from tests.support import missing

#: The first takes less than half the processor time of the others.
PROGRAMS = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
#: These hold for addresses too. Playwright's `route` would do the same, but turns the browser's cache off.
ONLY_LOOPBACK = [
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1",
    "--no-proxy-server",
]
expect.set_options(timeout=30_000)


@pytest.fixture(scope="package")
def browser():
    program = next(filter(None, map(shutil.which, PROGRAMS)), None)
    if program is None:
        missing("Chromium")
    with pytest.MonkeyPatch.context() as patch, sync_playwright() as playwright:
        # Playwright keeps an event loop on this thread, which Django mistakes for async code.
        patch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "true")
        yield playwright.chromium.launch(executable_path=program, args=[*ONLY_LOOPBACK, "--disable-gpu"])


@pytest.fixture(autouse=True)
def clicks_wait_for_scripts(monkeypatch):
    """Playwright goes on once a page has begun to arrive, and could press a button before its script has run."""
    plain = Locator.click

    def click(locator, **options):
        locator.page.wait_for_load_state("domcontentloaded")
        plain(locator, **options)
        locator.page.wait_for_load_state("domcontentloaded")

    monkeypatch.setattr(Locator, "click", click)


@pytest.fixture
def visit(browser, live_server, transactional_db):
    """`visit(user, path)` opens a page as that user. A script error or a breach of the CSP fails the test."""
    contexts, faults = [], []
    stop = threading.Event()

    def run_jobs():
        while not stop.wait(0.05):
            factories.drain()
        connection.close()

    def open_page(user, path="/", width=1280, height=900, scheme="light"):
        if not jobs.is_alive():
            jobs.start()
        context = browser.new_context(
            base_url=live_server.url, viewport={"width": width, "height": height}, color_scheme=scheme
        )
        contexts.append(context)
        context.set_default_timeout(30_000)
        if user:
            client = Client()
            client.force_login(user)
            cookie = client.cookies["sessionid"]
            context.add_cookies([{"name": cookie.key, "value": cookie.value, "url": live_server.url}])
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        page.goto(path)
        return page

    jobs = threading.Thread(target=run_jobs, daemon=True)
    yield open_page
    for context in contexts:
        context.close()
    stop.set()
    if jobs.is_alive():
        jobs.join()
    assert not faults
