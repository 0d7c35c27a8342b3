"""Crowdweb at scale, as real processes on this machine. Linux only; needs PostgreSQL, Redis and the test extra.

python -m benchmarks.scale [PART…] [OPTION…]
"""

import argparse
import tempfile
from pathlib import Path

from benchmarks.scale import feed, project, sharing, synset
from tests.services import Postgres, Redis
from tests.support import SHARED
from tests.system.installation import Installation
from tests.system.stack import Stack, postgres_settings
from tests.system.votes import vote_file

PARTS = {
    "project": "many synsets, on PostgreSQL",
    "postgres": "one large synset",
    "sqlite": "the same on SQLite",
    "feed": "single votes to a large synset, on SQLite",
    "imagenet": "../shared/imagenet-real on SQLite, beside an expert in another project",
    "crowded": "the same with 3,000 small simulated synsets",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", help="\n".join(f"{name}: {text}" for name, text in PARTS.items()))
    parser.add_argument("--votes", type=int, default=10_000_000, help="in the project")
    parser.add_argument("--synsets", type=int, default=1000, help="in the project")
    parser.add_argument("--synset-votes", type=int, default=1_000_000, help="in the large synset")
    parser.add_argument("--experts", type=int, default=20)
    parser.add_argument("--feed-votes", type=int, default=200_000, help="in the synset that is fed")
    parser.add_argument(
        "--beside", metavar="PROGRAM", help="a crowdweb whose `aggregate` is timed on imagenet-real"
    )
    args = parser.parse_args()
    if not set(args.parts) <= set(PARTS):
        parser.error(f"the parts are {', '.join(PARTS)}")
    for part in args.parts or PARTS:
        print(f"\n== {part}", flush=True)
        with tempfile.TemporaryDirectory(prefix="crowdweb-scale-") as name:
            _measure(part, Path(name), args)


def _measure(part: str, folder: Path, args: argparse.Namespace) -> None:
    if part not in ("project", "postgres"):
        with Installation(folder) as site:
            site.serve()
            _measure_on_sqlite(part, site, args)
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


def _measure_on_sqlite(part: str, site: Installation, args: argparse.Namespace) -> None:
    if part == "sqlite":
        synset.measure(site, args.synset_votes, args.experts)
    elif part == "feed":
        feed.measure(site, args.feed_votes)
    elif part == "crowded":
        (path := site.folder / "votes.csv").write_text(vote_file(10, [f"n{n:08}" for n in range(3000)]))
        sharing.measure(site, path, None)
    elif (path := SHARED / "imagenet-real" / "votes.csv.gz").exists():
        sharing.measure(site, path, args.beside)
    else:
        print(f"Skipped: {path} is not here.")


if __name__ == "__main__":
    main()
