"""What every page must pass."""

import os
from pathlib import Path

from axe_playwright_python.base import AXE_SCRIPT

#: Handing the rest of axe's report to Python would take twice as long as making it.
VIOLATIONS = "axe.run({resultTypes: ['violations']}).then(report => report.violations)"


def check_page(page, name):
    """No serious axe-core finding, light or dark, and no sideways scrolling on a phone.

    With SCREENSHOTS set to a folder, it also saves NAME-wide.png (light) and NAME-narrow.png (dark) there.
    """
    page.wait_for_load_state()
    size = page.viewport_size
    for label, scheme, width in (("wide", "light", 1280), ("narrow", "dark", 390)):
        page.emulate_media(color_scheme=scheme, reduced_motion="reduce")
        page.set_viewport_size({"width": width, "height": 900})
        if folder := os.environ.get("SCREENSHOTS"):
            page.screenshot(path=Path(folder) / f"{name}-{label}.png", full_page=True)
        page.evaluate(AXE_SCRIPT)
        found = [
            (violation["id"], [node["html"][:200] for node in violation["nodes"][:3]])
            for violation in page.evaluate(VIOLATIONS)
            if violation["impact"] in ("serious", "critical")
        ]
        assert not found, f"{name}, {scheme}"
        assert page.evaluate("document.documentElement.scrollWidth") <= width, (
            f"{name} overflows at {width} px"
        )
    page.emulate_media(color_scheme="light")
    page.set_viewport_size(size)
