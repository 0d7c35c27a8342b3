"""Peak memory of importing a 100-megapixel PNG, beside a plain Pillow thumbnail of it. For Linux.

    python -m benchmarks.large_picture

Each is a process of its own, and the import is the whole `crowdweb import_images` command.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks import tables

#: Noise in the lower bits, so that the file is as large as a scan's.
WRITE = """
import sys, numpy as np
from PIL import Image
bands, dtype = {"RGB": ((3,), "u1"), "RGBA": ((4,), "u1"), "16-bit grey": ((), "u2")}[sys.argv[2]]
strip = np.random.default_rng(0).integers(100, 108, (100, 10_000, *bands)).astype(dtype)
Image.fromarray(np.concatenate([strip] * 100)).save(sys.argv[1], compress_level=1)
"""
PLAIN = "import sys; from PIL import Image; Image.open(sys.argv[1]).convert('RGB').thumbnail((384, 384))"
CROWDWEB = "from crowdweb.cli import main; main()"


def peak_megabytes(home: str, code: str, *arguments: object) -> int:
    command = [sys.executable, "-W", "ignore", "-c", code, *map(str, arguments)]
    process = subprocess.Popen(command, env=os.environ | {"CROWDWEB_HOME": home}, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"Failed: {command}")
    return round(usage.ru_maxrss * 1024 / 1e6)


def main() -> None:
    tables.head("A 100-megapixel PNG", "Kind", "File, MB", "Import, MB", "Plain Pillow, MB")
    with tempfile.TemporaryDirectory() as home:
        for kind in ("RGB", "RGBA", "16-bit grey"):
            peak_megabytes(home, WRITE, path := Path(home, f"{kind}.png"), kind)
            ours = peak_megabytes(home, CROWDWEB, "import_images", path, "--project", "Large")
            tables.row(kind, round(path.stat().st_size / 1e6), ours, peak_megabytes(home, PLAIN, path))


if __name__ == "__main__":
    main()
