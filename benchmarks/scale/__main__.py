"""Crowdweb at scale, as real processes on this machine. Linux only; needs PostgreSQL, Redis and the test extra.

python -m benchmarks.scale [project] [postgres] [sqlite] [--votes N] [--synsets N] [--synset-votes N] [--experts N]
"""

import argparse
import tempfile
from pathlib import Path

from benchmarks.scale import project, synset
from tests.services import Postgres, Redis
from tests.system.installation import Installation
from tests.system.stack import Stack, postgres_settings

PARTS = ("project", "postgres", "sqlite")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", help="project: many synsets; postgres, sqlite: one large synset")
    parser.add_argument("--votes", type=int, default=10_000_000, help="in the project")
    parser.add_argument("--synsets", type=int, default=1000, help="in the project")
    parser.add_argument("--synset-votes", type=int, default=1_000_000, help="in the large synset")
    parser.add_argument("--experts", type=int, default=20)
    args = parser.parse_args()
    if not set(args.parts) <= set(PARTS):
        parser.error(f"the parts are {', '.join(PARTS)}")
    for part in args.parts or PARTS:
        print(f"\n== {part}", flush=True)
        with tempfile.TemporaryDirectory(prefix="crowdweb-scale-") as name:
            _measure(part, Path(name), args)


def _measure(part: str, folder: Path, args: argparse.Namespace) -> None:
    if part == "sqlite":
        with Installation(folder) as site:
            site.serve()
            synset.measure(site, args.synset_votes, args.experts)
        return
    with (
        Postgres(fsync="on", **postgres_settings()) as postgres,
        Redis() as redis,
        Stack(folder, **postgres.environment(), **redis.environment()) as stack,
    ):
        stack.up()
        if part == "postgres":
            synset.measure(stack, args.synset_votes, args.experts)
        else:
            servers = {"PostgreSQL": postgres.process.pid, "Redis": redis.process.pid}
            project.measure(stack, servers, args.votes, args.synsets)


if __name__ == "__main__":
    main()
