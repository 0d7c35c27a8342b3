"""Synsets and their choices."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Self

from django.db import models
from django.urls import reverse

from aggregation import InputError
from aggregation.choices import fold
from crowdweb.synsets import bulk
from crowdweb.synsets.models.images import Image, ImageSet
from crowdweb.synsets.models.keyed import Digested, Ensured, Keyed, find_or_create, key_digest
from crowdweb.synsets.models.snapshot import Snapshot

_WNID = re.compile(r"[nvasr][0-9]{8}")


class SynsetQuerySet(models.QuerySet["Synset"]):
    def visible(self) -> Self:
        """A synset shows once it has a snapshot, which may hold no votes."""
        return self.filter(snapshot__isnull=False).select_related("project", "snapshot__arrays")

    def named(self, name: str) -> Self:
        """Files call a synset by its key or by its name."""
        return self.filter(models.Q(key=name) | models.Q(name=name))

    def asked(self) -> Self:
        """Those that have images and votes of their own, which tags do not."""
        return self.filter(question=None)


class Synset(Keyed):
    image_set = models.ForeignKey(ImageSet, models.CASCADE, related_name="synsets")
    name = models.TextField()
    wnid = models.CharField(max_length=20, blank=True)
    definition = models.TextField(blank=True)
    #: A person made it, so it shows even with no vote and no image.
    declared = models.BooleanField(default=False, db_default=False)
    #: Its choices are a scale, such as grades or stars, in their order.
    ordered = models.BooleanField(default=False, db_default=False)
    #: Its answers tick any number of tags, each of which is a yes/no synset with this one as its `question`.
    has_tags = models.BooleanField(default=False, db_default=False)
    question = models.ForeignKey("self", models.CASCADE, null=True, related_name="tags")
    #: The votes that count now. Moving this pointer is what makes an import visible.
    snapshot = models.OneToOneField(Snapshot, models.SET_NULL, null=True, related_name="current_of")
    #: Raised by every change to its snapshot, verdicts or features: see `runs/refreshing/revisions.py`.
    revision = models.PositiveIntegerField(default=0)

    objects = SynsetQuerySet.as_manager()

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("synset", args=[self.pk])

    @classmethod
    def ensure(cls, project_id: int, keys: Iterable[str], **columns: Callable[[str], Any]) -> Ensured:
        columns |= {"name": str, "wnid": lambda key: key if _WNID.fullmatch(key) else ""}
        return super().ensure(project_id, keys, definition=lambda _: "", revision=lambda _: 0, **columns)

    @property
    def current(self) -> Snapshot:
        """The snapshot of a visible synset."""
        if self.snapshot is None:
            raise Snapshot.DoesNotExist(f"Synset {self.pk} has no snapshot.")
        return self.snapshot

    @property
    def owner(self) -> "Synset":
        """The one that holds its images and votes."""
        return self.question or self

    def check_no_tag(self) -> None:
        if self.question:
            raise InputError(
                f"{self} is a tag of {self.question}, and has its images and votes. Do this there."
            )

    def images_by_id(self, ids: Iterable[int]) -> dict[int, Image]:
        return {image.pk: image for image in Image.objects.filter(pk__in=bulk.among(ids))}

    def images_in_order(self, ids: Iterable[int]) -> list[Image]:
        """Without those that were deleted."""
        found = self.images_by_id(ids := list(ids))
        return [found[pk] for pk in ids if pk in found]

    def lock(self) -> None:
        """Hold the row until the transaction ends, and see its latest state. A tag's question is locked first."""
        if self.question_id:
            Synset(pk=self.question_id).lock()
        row = Synset.objects.select_for_update(no_key=True).values_list("snapshot", "revision")
        self.snapshot_id, self.revision = row.get(pk=self.pk)


class Choice(Digested):
    """An answer that votes gave. Renaming, merging and ignoring leave the votes alone, so all can be undone."""

    synset = models.ForeignKey(Synset, models.CASCADE, related_name="choices")
    #: The folded spelling that imports match.
    answer = models.TextField()
    name = models.TextField()
    definition = models.TextField(blank=True, default="", db_default="")
    #: Set once an admin orders the choices. Those without follow in the default order.
    position = models.PositiveIntegerField(null=True)
    merged_into = models.ForeignKey("self", models.SET_NULL, null=True, related_name="+")
    ignored = models.BooleanField(default=False)
    #: It is ignored because it was split into other choices, and its images are asked about again.
    split = models.BooleanField(default=False, db_default=False)
    #: Offered even with no votes: a layout declared it, or an admin added it.
    declared = models.BooleanField(default=False)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["synset", "digest", "collision"], name="one_choice_per_answer")
        ]

    def __str__(self) -> str:
        return self.name

    def save(self, *args: Any, **kwargs: Any) -> None:
        self.digest = key_digest(self.answer)
        super().save(*args, **kwargs)

    @classmethod
    def ensure(cls, synset_id: int, labels: Iterable[str]) -> Ensured:
        """The id of each label's choice, creating those that are new. A renamed choice answers to both its names."""
        answers = {label: fold(label) for label in labels}
        rows = list(cls.objects.filter(synset=synset_id).order_by("pk").values_list("answer", "name", "pk"))
        ids = {fold(name): pk for _, name, pk in rows} | {answer: pk for answer, _, pk in rows}
        names = {answer: label.strip() for label, answer in reversed(answers.items()) if answer not in ids}
        new, created = cls.ensure_answers(synset_id, names)
        ids |= new
        return Ensured({label: ids[answer] for label, answer in answers.items()}, created)

    @classmethod
    def ensure_answers(cls, synset_id: int, names: Mapping[str, str]) -> Ensured:
        """The id of each folded answer's choice. `names` gives the name for a new one."""
        if not names:
            return Ensured({}, [])
        columns = {"name": names.__getitem__, "ignored": lambda _: False, "declared": lambda _: False}
        return find_or_create(cls, {"synset_id": synset_id}, "answer", names, columns)
