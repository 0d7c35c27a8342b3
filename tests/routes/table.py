"""How a route is described to the access test. Each app lists its own in `ROUTES`, in this package."""

from collections.abc import Callable
from dataclasses import dataclass

#: In rising order: each may do what those before it may.
CAST = ("anonymous", "outsider", "annotator", "viewer", "expert", "admin", "superuser")
#: Holds a collection's token. That opens its own routes and no others, and no account opens those.
WORKER = "worker"


@dataclass(frozen=True)
class Route:
    """`args`, `data` and `query` are functions of the world: see `world` in test_access.py."""

    #: The URL's name, with "api:" before a REST route's.
    name: str
    #: The first of `CAST` who gets through, or `WORKER`.
    needs: str
    args: Callable = lambda world: []
    method: str = "get"
    data: Callable = lambda world: {}
    query: Callable = lambda world: {}
    #: A REST route that takes files. Pages always take forms.
    multipart: bool = False
    #: The one GET that may write: it leases a worker's tasks.
    leases: bool = False
    #: Its `args` are the caller's own, so they are made anew for each.
    personal: bool = False
    #: Whether an annotator's account, which can only vote, gets through where an outsider does.
    annotators: bool = True


def of_project(world):
    return [world.project.pk]


def of_synset(world):
    return [world.synset.pk]


def of_run(world):
    return [world.run.pk]
