"""The `crowdweb` command.

Commands that work on files alone live in this package and never load Django, so they need no database and
write nothing of their own. Each is a module with `add_arguments(parser)` and `run(args)`. All others are
Django management commands.
"""

import argparse
import os
import sys
from contextvars import copy_context
from importlib import import_module
from itertools import chain

from aggregation import InputError, __version__
from crowdweb.cli.output import check_no_input

FILE_COMMANDS = {
    "inspect": "Print as JSON what an import would read.",
    "keys": "Print the key images as CSV.",
    "aggregate": "Print labels as CSV.",
    "embed": "Turn a folder or ZIP of pictures into features.",
    "next": "Print as CSV the images most worth another vote.",
    "suspects": "Print a data set's images as CSV, the likeliest wrong label first.",
    "relabel": "Write a data set again, with corrected labels.",
    "agreement": "Print as JSON how far the workers agree.",
    "evaluate": "Score every method against known labels.",
    "simulate": "Write simulated votes and their truth.",
    "reproduce": "Redraw both papers' figures and tables.",
}
SERVER_COMMANDS = {
    "demo": "Serve demo projects with simulated votes.",
    "serve": "Start the server and its Celery worker.",
    "add_user": "Create an account, or an API token for one.",
    "import_votes": "Import vote files into a project.",
    "import_images": "Import pictures from ZIP files or folders.",
    "export": "Write a release as a training set.",
    "backup": "Write the whole installation to one archive.",
    "restore": "Load an archive into an empty installation.",
    "sweep": "Requeue lost jobs and prune old runs (production).",
}


def main() -> None:
    name = sys.argv[1] if len(sys.argv) > 1 else "--help"
    try:
        if name in ("-h", "--help") or sys.argv[1:] == ["help"]:
            print(_help())
        elif name == "--version":
            print(__version__)
        elif name in FILE_COMMANDS:
            _run_file_command(name, sys.argv[2:])
        elif name == "help" and sys.argv[2] in FILE_COMMANDS:
            _run_file_command(sys.argv[2], ["--help"])
        else:
            _run_django()
        sys.stdout.flush()
    except InputError as error:
        sys.exit(f"crowdweb {name}: {error}")
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. Keep Python's last flush from complaining.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        sys.exit(f"crowdweb {name}: {place}{error.strerror or error}")
    except KeyboardInterrupt:
        sys.exit(130)


def _help() -> str:
    lines = ["usage: crowdweb COMMAND [options]", "", "Turn noisy crowd votes into labels you can trust."]
    for title, commands in (("With the server:", SERVER_COMMANDS), ("On files alone:", FILE_COMMANDS)):
        lines += ["", title, *(f"  {name:<15}{text}" for name, text in commands.items())]
    lines += ["", "`crowdweb COMMAND --help` lists a command's options."]
    lines += ["Django's own commands, such as migrate, work too: `crowdweb help --commands` lists them."]
    return "\n".join(lines)


def _run_file_command(name: str, arguments: list[str]) -> None:
    command = import_module(f"{__name__}.{name}")
    parser = argparse.ArgumentParser(
        prog=f"crowdweb {name}", description=FILE_COMMANDS[name], allow_abbrev=False
    )
    command.add_arguments(parser)
    args = parser.parse_args(arguments)
    if out := getattr(args, "out", None):
        given = (value for name, value in vars(args).items() if name != "out")
        check_no_input(out, chain.from_iterable(one if isinstance(one, list) else [one] for one in given))
    copy_context().run(command.run, args)  # The cache that a command names is for that command alone.


def _run_django() -> None:
    from django.core.management import execute_from_command_line

    os.environ["DJANGO_SETTINGS_MODULE"] = "crowdweb.settings"
    execute_from_command_line(sys.argv)
