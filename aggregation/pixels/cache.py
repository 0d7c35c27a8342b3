"""Features on disk, by the picture's content and the model, so that nothing is embedded twice."""

import sqlite3
from pathlib import Path

import numpy as np

from aggregation.pixels.encoder import Vector


class Cache:
    """Each vector is saved as it comes, so a killed command goes on where it was. Without a path, none is."""

    def __init__(self, path: Path | None, model: str) -> None:
        self._model = model
        self._database = sqlite3.connect(path or ":memory:", timeout=60, isolation_level=None)
        self._database.execute("PRAGMA synchronous = OFF")
        self._database.execute(
            "CREATE TABLE IF NOT EXISTS vectors (model TEXT, sha256 TEXT, vector BLOB, UNIQUE (model, sha256))"
        )

    def get(self, sha256: str) -> Vector | None:
        query = "SELECT vector FROM vectors WHERE model = ? AND sha256 = ?"
        row = self._database.execute(query, (self._model, sha256)).fetchone()
        return None if row is None else np.frombuffer(row[0], dtype="<f4").astype(np.float32)

    def put(self, sha256: str, vector: Vector) -> None:
        row = self._model, sha256, vector.astype("<f4").tobytes()
        self._database.execute("INSERT OR IGNORE INTO vectors VALUES (?, ?, ?)", row)

    def close(self) -> None:
        self._database.close()
