"""The public surface as lines of text. A release may add lines, but never lose one."""

import argparse
import inspect
import re
from dataclasses import fields, is_dataclass
from importlib import import_module

from django.core.management import get_commands, load_command_class

from aggregation import methods
from aggregation.readers import Mapping
from crowdweb.cli import FILE_COMMANDS, SERVER_COMMANDS
from crowdweb.client import Client
from tests.support import ROOT

MODULES = ("aggregation", "aggregation.simulation", "aggregation.theory", "crowdweb.client")


def surface():
    return sorted({*_library(), *_methods(), *_commands(), *_settings()})


def _library():
    for module in map(import_module, MODULES):
        for name in module.__all__:
            thing, path = getattr(module, name), f"{module.__name__}.{name}"
            yield path
            if inspect.isfunction(thing):
                for place, parameter in enumerate(inspect.signature(thing).parameters.values()):
                    yield f"{path}({parameter.name})"
                    if parameter.kind == parameter.POSITIONAL_OR_KEYWORD:
                        yield f"{path}({parameter.name}) is argument {place + 1}"
                    if parameter.default is not parameter.empty:
                        yield f"{path}({parameter.name}) is optional"
            elif is_dataclass(thing) or thing is Client:
                names = (
                    {field.name for field in fields(thing)} | set(vars(thing))
                    if is_dataclass(thing)
                    else dir(thing)
                )
                yield from (f"{path}.{name}" for name in names if not name.startswith("_"))
    yield from (f"mapping {field.name}" for field in fields(Mapping))


def _methods():
    for method in methods.METHODS.values():
        yield from (f"method {method.name} {parameter.name}" for parameter in method.all_parameters)


def _commands():
    for name in (*FILE_COMMANDS, *SERVER_COMMANDS):
        parser = argparse.ArgumentParser()
        if name in FILE_COMMANDS:
            import_module(f"crowdweb.cli.{name}").add_arguments(parser)
        else:
            load_command_class(get_commands()[name], name).add_arguments(parser)
        for action in parser._actions:
            yield from (f"crowdweb {name} {flag}" for flag in action.option_strings)


def _settings():
    for source in (ROOT / "crowdweb/settings.py", ROOT / "aggregation/readers/contract.py"):
        yield from re.findall(r'"(CROWDWEB_\w+|DATABASE_URL|REDIS_URL)"', source.read_text())
