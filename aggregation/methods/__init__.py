"""The registry. A new method is one file that defines `METHOD`, and its name in `_MODULES`."""

from importlib import import_module

from aggregation.errors import InputError
from aggregation.methods.base import Method

_MODULES = (
    "auto",
    "majority",
    "sens_spec",
    "supervised",
    "tag",
    "naive_em",
    "skill",
    "contested_em",
    "glad",
    "static_em",
    "svd",
)

METHODS: dict[str, Method] = {
    method.name: method for method in (import_module(f"{__name__}.{name}").METHOD for name in _MODULES)
}
DEFAULT = "auto"


def get(name: str) -> Method:
    if name not in METHODS:
        raise InputError(f"There is no method {name!r}. Choose from: {', '.join(METHODS)}.")
    return METHODS[name]
