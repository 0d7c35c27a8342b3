"""What the other browser tests rely on."""

import socket

import pytest
from playwright.sync_api import Error

from tests.browser.checks import check_page


def test_the_browser_reaches_no_address_but_the_servers(browser):
    try:
        listener = socket.create_server(("127.0.0.2", 0))
    except OSError:
        pytest.skip("this machine has one loopback address")
    with listener, browser.new_page() as page, pytest.raises(Error, match="ERR_NAME_NOT_RESOLVED"):
        page.goto(f"http://127.0.0.2:{listener.getsockname()[1]}/")


@pytest.mark.parametrize(
    ("content", "rule"),
    [
        ("<button></button>", "button-name"),
        ("<style>@media (max-width: 400px) { p { color: #eee } }</style><p>Faint", "color-contrast"),
    ],
)
def test_a_page_with_a_serious_fault_fails_its_check(browser, content, rule):
    with browser.new_page() as page:
        page.set_content(f"<html lang=en><title>Faulty</title>{content}")
        with pytest.raises(AssertionError, match=rule):
            check_page(page, "faulty")
