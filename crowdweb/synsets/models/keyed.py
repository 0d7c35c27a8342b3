"""What images, workers and synsets share: a key, as exports spell it."""

import hashlib
from collections.abc import Iterable

from django.db import models

from crowdweb.projects.models import Project
from crowdweb.synsets import bulk


def key_digest(key: str) -> int:
    return int.from_bytes(hashlib.blake2b(key.encode(), digest_size=8).digest(), "little", signed=True)


class Keyed(models.Model):
    """Something that exports name. Only exclusive jobs create these, which keeps keys unique in a project."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="%(class)ss", db_index=False)
    key = models.TextField()
    #: `key_digest(key)`. A key can be a whole paragraph, which is too long to index.
    digest = models.BigIntegerField()

    class Meta:
        abstract = True
        indexes = [models.Index(fields=["project", "digest"], name="%(class)s_by_key")]

    def __str__(self) -> str:
        return self.key

    @classmethod
    def ids_by_key(cls, project_id: int, keys: Iterable[str]) -> dict[str, int]:
        """The ids of those keys that exist."""
        wanted = set(keys)
        rows = cls._default_manager.filter(
            project_id=project_id, digest__in=bulk.among(map(key_digest, wanted))
        )
        return {key: pk for key, pk in rows.values_list("key", "pk") if key in wanted}
