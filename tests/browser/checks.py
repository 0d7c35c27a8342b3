"""What every page must pass."""

import os
from pathlib import Path

from axe_playwright_python.base import AXE_SCRIPT

#: Of axe's usual rules, those whose breach is serious. The others, and the rest of its report, take long to make.
VIOLATIONS = """async () => {
  const serious = axe._audit.rules.filter((rule) => rule.enabled && ["serious", "critical"].includes(rule.impact));
  const usual = serious.filter((rule) => !rule.tags.some((tag) => axe._audit.tagExclude.includes(tag)));
  const options = { runOnly: usual.map((rule) => rule.id), resultTypes: ["violations"], selectors: false };
  return (await axe.run(options)).violations;
}"""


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
        if not page.evaluate("'axe' in window"):
            page.evaluate(AXE_SCRIPT)
        found = [
            (violation["id"], [node["html"][:200] for node in violation["nodes"][:3]])
            for violation in page.evaluate(VIOLATIONS)
        ]
        assert not found, f"{name}, {scheme}: {found}"
        assert page.evaluate("document.documentElement.scrollWidth") <= width, (
            f"{name} overflows at {width} px"
        )
    page.emulate_media(color_scheme="light")
    page.set_viewport_size(size)
