import pytest

from tests.readers.layouts import as_csv, assignment


@pytest.fixture
def file(tmp_path):
    """`file(content)` is the path of a file with that text or those bytes."""

    def write(content, name="votes.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def batch(file):
    """A Mechanical Turk file with one assignment for each dict of cells, by the workers w0, w1, …"""
    return lambda *rows: file(as_csv([assignment(n, f"w{n}", cells) for n, cells in enumerate(rows)]))
