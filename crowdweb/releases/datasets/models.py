import re
from itertools import compress
from typing import Any, Self

from django.conf import settings
from django.db import models
from django.urls import reverse

from crowdweb.accounts.projects.models import Project
from crowdweb.core.jobs.models import Job
from crowdweb.imports.models import Original
from crowdweb.releases.models import Part, Release
from crowdweb.releases.selection import REASONS, Rules
from crowdweb.synsets import bulk
from crowdweb.synsets.models import Arrays

_TAKEN = re.compile(
    r"image|key|labels?|probabilit(y|ies)|other_probability|votes|source|split|url|(.*_)?file_names?"
)


class Conflicts(models.TextChoices):
    OMIT = "omit", "Leave them out"
    KEEP = "keep", "Keep them, with all their labels in the metadata"


class RareClasses(models.TextChoices):
    REFUSE = "refuse", "Stop, and name them"
    OMIT = "omit", "Leave them out"


class DatasetQuerySet(models.QuerySet["Dataset"]):
    def whole(self) -> Self:
        """With all that a page or route reads."""
        return self.exclude(release__frozen=None).select_related("release__project", "arrays", "job")


class Dataset(models.Model):
    """Which of a release's pictures go where. The files are written anew for each download. Its arrays:

    - `pictures`: those that are in, ordered by part and row. `part` (a place in `parts`) and `row` find the label
      that gives its `class`; `split`; `first_answer` and `answer_count` find its `answers`.
    - `conflicts`: the same for those whose labels conflict, with -1 as the split of one that is left out
    - `answers`: part, row, `class`, whether it `accepted` the picture, and the `probability` of that class.
      1.1.0 wrote them only where classes are synsets, and with no `class`.
    - `column_0` and so on: the text of each of `columns`, for each of `pictures`
    """

    release = models.ForeignKey(Release, models.CASCADE, related_name="datasets")
    #: Set for the layout `original`. Then its arrays are the `keys` of the images that change, and their `labels`.
    original = models.ForeignKey(Original, models.RESTRICT, null=True, related_name="+")
    #: [name, share] for each split, in the order asked for.
    splits = models.JSONField()
    seed = models.BigIntegerField()
    #: The column of metadata whose values each stay in one split.
    group_by = models.TextField(blank=True, default="", db_default="")
    #: The column that gives each picture's split. Until it is built, None asks for given splits if there are any.
    split_by = models.TextField(null=True, blank=True, default="", db_default="")  # noqa: DJ001
    min_probability = models.FloatField()
    #: For labels that no person gave.
    min_model_probability = models.FloatField(default=0, db_default=0)
    conflicts = models.CharField(max_length=10, choices=Conflicts)
    rare_classes = models.CharField(max_length=10, choices=RareClasses, default="refuse", db_default="refuse")
    #: Those of `selection.FLAGS` whose images stay in.
    keep = models.JSONField()
    #: The ids of the release's parts that it is made from.
    parts = models.JSONField()
    #: No synsets were named, so the images of the release's other synsets count as left out.
    whole_release = models.BooleanField(default=False, db_default=False)
    classes = models.JSONField()
    #: Its classes are tags: a picture has any number of them, and is in no class's folder.
    has_tags = models.BooleanField(default=False, db_default=False)
    job = models.ForeignKey(Job, models.SET_NULL, null=True, related_name="+")
    created_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+")
    created = models.DateTimeField(auto_now_add=True)

    # Set together, once it is built.
    arrays = models.OneToOneField(Arrays, models.RESTRICT, null=True, related_name="+")
    #: The columns of metadata that it has.
    columns = models.JSONField(default=list)
    #: See `plans._count`.
    counts = models.JSONField(default=dict)

    objects = DatasetQuerySet.as_manager()

    def __str__(self) -> str:
        return f"Training set {self.pk} of {self.release}"

    def get_absolute_url(self) -> str:
        return reverse("dataset", args=[self.pk])

    @property
    def project(self) -> Project:
        return self.release.project

    @property
    def title(self) -> str:
        return f"{self.release.card['project']} {self.release}"

    @property
    def layout(self) -> str:
        return "original" if self.original_id else "folders"

    @property
    def done(self) -> bool:
        return self.arrays_id is not None

    @property
    def plan(self) -> Arrays:
        """The arrays of a built one."""
        if self.arrays is None:
            raise Arrays.DoesNotExist(f"Training set {self.pk} is not built.")
        return self.arrays

    @property
    def rules(self) -> Rules:
        keeps, tags = self.conflicts == Conflicts.KEEP, len(self.classes) * self.has_tags
        return Rules(self.min_probability, self.min_model_probability, self.keep, keeps, tags)

    @property
    def by_synset(self) -> bool:
        """Whether its classes are several yes/no synsets, and not the choices of one synset."""
        return len(self.parts) > 1

    @property
    def own_parts(self) -> models.QuerySet[Part]:
        return self.release.parts.filter(pk__in=bulk.among(self.parts))

    @property
    def split_names(self) -> list[str]:
        return [name for name, _ in self.splits]

    @property
    def shares(self) -> str:
        return ", ".join(f"{name} {share:.0%}" for name, share in self.splits)

    @property
    def fields(self) -> list[str]:
        """What its files call its `columns`. A name that they or a loader have a use for gets another."""
        fields: list[str] = []
        for name in self.columns:
            while _TAKEN.fullmatch(name) or name in fields:
                name += "_"
            fields.append(name)
        return fields

    @property
    def how_split(self) -> str:
        """In a few words, for lists."""
        if self.original_id:
            return "as it came"
        if self.split_by:
            return f"splits as given in {self.split_by}"
        return f"{self.shares}, seed {self.seed}" + f", grouped by {self.group_by}" * bool(self.group_by)

    @property
    def training_split(self) -> int:
        """The one named for training, or else the largest."""
        ranks = [(name.startswith("train"), share) for name, share in self.splits]
        return ranks.index(max(ranks))

    @property
    def left_out(self) -> list[tuple[str, int]]:
        counts = self.counts["left_out"]
        return [(words, counts[reason]) for reason, words in REASONS.items() if counts.get(reason)]

    @property
    def unused_synsets(self) -> list[tuple[str, int]]:
        """The name of each of the release's synsets that gives no class, and how many labels it has."""
        others = self.release.parts.exclude(pk__in=bulk.among(self.parts)).order_by("pk")
        empty = [(synset["name"], 0) for synset in self.release.card.get("unlabelled_synsets", [])]
        return [*others.values_list("name", "size"), *empty]

    @property
    def table(self) -> list[tuple[str, list[int]]]:
        """Each class, with its stored pictures in each split."""
        return list(zip(self.classes, self.counts["stored"], strict=True))

    @property
    def lacking(self) -> list[Any]:
        """The classes whose folder is empty in some split that has other stored pictures."""
        used = self.counts["splits"]
        if self.has_tags:
            return []
        return [name for name, sizes in self.table if any(sizes) and not all(compress(sizes, used))]


class SplitHistory(models.Model):
    """Where a project's training sets with one seed and one set of splits have put each picture, for good.

    Its array `placed` has `digest`, ascending, and `split`: a place among the names in alphabetical order.
    """

    project = models.ForeignKey(Project, models.CASCADE, related_name="+")
    #: A digest of the seed and the splits.
    recipe = models.CharField(max_length=64)
    arrays = models.OneToOneField(Arrays, models.RESTRICT, null=True, related_name="+")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "recipe"], name="one_split_history")]

    def __str__(self) -> str:
        return self.recipe
