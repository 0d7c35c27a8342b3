from importlib import import_module
from importlib.util import find_spec
from pkgutil import iter_modules
from types import ModuleType

from django.apps import AppConfig, apps

from crowdweb.core import letter_case


def modules_named(name: str) -> list[ModuleType]:
    """Of every app and each of its sub-packages: its `models` or `urls`, where it has them."""
    packages = [
        package
        for app in apps.get_app_configs()
        if app.name.startswith("crowdweb.")
        for package in (
            app.name,
            *(part.name for part in iter_modules([app.path], f"{app.name}.") if part.ispkg),
        )
    ]
    return [import_module(f"{package}.{name}") for package in packages if find_spec(f"{package}.{name}")]


class CoreConfig(AppConfig):
    name = "crowdweb.core"

    def import_models(self) -> None:
        super().import_models()
        modules_named("models")

    def ready(self) -> None:
        letter_case.install()
        import_module("crowdweb.server.handlers")
