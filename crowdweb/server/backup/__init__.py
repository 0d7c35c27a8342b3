"""The whole installation as one ZIP file, whichever database and file store it uses.

Format 1:

- `manifest.json`: `format`, Crowdweb's `version`, `created`, the `migrations` that had been applied, how many
  `files` there are, optionally those that were `missing`, and `tables`: for each its `columns`, number of `rows`
  and the `last_id` it ever gave out.
- `tables/NAME.jsonl`: each line is a list of rows, and each row a list of values. Times are ISO 8601, and
  bytes are base64.
- `files/NAME`: the stored files.

Tables are described by the migrations, never by today's models, so that every later release can restore it.
"""

from typing import Any

FORMAT = 1
MANIFEST = "manifest.json"
FILES = "files/"


def member_of(table: str) -> str:
    return f"tables/{table}.jsonl"


def describe(manifest: dict[str, Any]) -> str:
    rows = sum(table["rows"] for table in manifest["tables"].values())
    lost = manifest.get("missing")
    without = f", without {len(lost):,} missing, such as {lost[0]}" if lost else ""
    return f"{rows:,} rows and {manifest['files']:,} stored files{without}"
