"""The methods by name. A new one is a module that defines `METHOD`, and is named in `_MODULES`."""

from importlib import import_module

from aggregation.errors import InputError
from aggregation.methods import crowd_kit
from aggregation.methods.base import Method

_MODULES = (
    "auto",
    "majority",
    "sens_spec",
    "supervised",
    "label_tag",
    "naive_em",
    "skill",
    "contested_em",
    "glad",
    "static_em",
    "svd",
)

METHODS: dict[str, Method] = {
    method.name: method for method in (import_module(f"{__package__}.{name}").METHOD for name in _MODULES)
}
DEFAULT = "auto"


def offered() -> dict[str, Method]:
    """Our own methods, and then crowd-kit's baselines where it is installed."""
    return METHODS | (crowd_kit.METHODS if crowd_kit.installed() else {})


def get(name: str) -> Method:
    if method := METHODS.get(name) or offered().get(name):
        return method
    if name in crowd_kit.METHODS:
        raise InputError(f"{name} is run by crowd-kit, which is not installed. Run: pip install crowd-kit")
    raise InputError(f"There is no method {name!r}. Choose from: {', '.join(offered())}.")
