from typing import Self

from django.db import models
from django.urls import reverse

from aggregation import methods
from aggregation.methods.base import THRESHOLD
from crowdweb.jobs.models import Job
from crowdweb.projects.models import Project
from crowdweb.synsets.models import Arrays, Snapshot, Synset

#: The runs that give the final labels without being chosen. One with another threshold is only a trial.
BY_DEFAULT = models.Q(method=methods.DEFAULT, parameters__threshold=THRESHOLD.default)


class RunQuerySet(models.QuerySet["Run"]):
    def whole(self) -> Self:
        """With all that a page or route reads."""
        return self.filter(synset__snapshot__isnull=False).select_related(
            "job", "arrays", "snapshot__arrays", "synset__project", "synset__snapshot__arrays"
        )

    def done(self) -> Self:
        return self.filter(arrays__isnull=False)

    def latest_of_each(self) -> Self:
        """Of one synset's runs, each method's newest."""
        return self.filter(pk__in=self.values("method").annotate(newest=models.Max("pk")).values("newest"))

    def final_first(self) -> Self:
        """A synset's final labels come from the first of its runs in this order."""
        eligible = models.Q(chosen=True) | BY_DEFAULT
        return self.done().filter(eligible).order_by("-chosen", "-revision", "-pk")


class Run(models.Model):
    """One method on one snapshot. Its results never change once stored.

    Rows are the snapshot's. The arrays:

    - `images`: label, tie, probabilities (per choice), expert (the label that it saw, or -1)
    - `labels`: the labels alone, for reading all at once
    - `by_cell`: image rows by (majority, label), the surest first; `cells` says how many each has
    - `doubtful`: image rows, the label most likely to be wrong first
    - `by_chance`, with two choices: the rows that a threshold can move, by rising probability of the second
    - `thresholds`, with it: for 0, 0.001 … 1, where it `cut`s `by_chance` and how many images are `accepted`
    - `disagreements`: the image rows whose label is not the majority's, ascending
    - `weights`: one per vote
    - `workers`: what the method learned, a column each
    - `profiles` and `profile_…`: see `profiles.py`
    - `lesson`, for some methods: what an expert's label on each image would teach
    """

    synset = models.ForeignKey(Synset, models.CASCADE, related_name="runs")
    job = models.OneToOneField(Job, models.RESTRICT, related_name="run")
    method = models.CharField(max_length=40)
    parameters = models.JSONField()
    #: Picked by a reviewer to give the final labels.
    chosen = models.BooleanField(default=False)
    created = models.DateTimeField(auto_now_add=True)

    # What it saw, set when it starts.
    snapshot = models.ForeignKey(Snapshot, models.RESTRICT, null=True, related_name="runs")
    revision = models.PositiveIntegerField(null=True)

    # What it found, set when it ends.
    arrays = models.OneToOneField(Arrays, models.RESTRICT, null=True, related_name="+")
    library_version = models.CharField(max_length=40, blank=True)
    expert_count = models.PositiveIntegerField(default=0)
    #: Images by majority (rows) and label (columns).
    cells = models.JSONField(default=list)
    disagreement_count = models.PositiveIntegerField(default=0)
    #: How many labels the method itself expects to be wrong.
    doubt = models.FloatField(default=0)
    iterations = models.PositiveIntegerField(default=0)
    converged = models.BooleanField(default=False)
    notes = models.JSONField(default=list)
    findings = models.JSONField(default=dict)

    objects = RunQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["synset"], condition=models.Q(chosen=True), name="one_chosen_run")
        ]

    def __str__(self) -> str:
        """The method, and the parameters that are not its defaults."""
        method = methods.METHODS.get(self.method)
        defaults = method.clean({}, 2) if method else {}
        changed = [
            f"{name} {value}" for name, value in self.parameters.items() if defaults.get(name) != value
        ]
        return f"{self.method} ({', '.join(changed)})" if changed else self.method

    def get_absolute_url(self) -> str:
        return reverse("run", args=[self.pk])

    @property
    def project(self) -> Project:
        return self.synset.project

    @property
    def stale(self) -> bool:
        return self.revision is not None and self.revision != self.synset.revision

    @property
    def uses_expert(self) -> bool:
        return self.method not in methods.METHODS or methods.get(self.method).uses_expert

    @property
    def label_counts(self) -> list[int]:
        """How many images it gave each choice."""
        return [sum(column) for column in zip(*self.cells, strict=True)]

    @property
    def seen(self) -> Snapshot:
        """The snapshot of a finished run."""
        if self.snapshot is None:
            raise Snapshot.DoesNotExist(f"Run {self.pk} has not started.")
        return self.snapshot

    @property
    def results(self) -> Arrays:
        """The arrays of a finished run."""
        if self.arrays is None:
            raise Arrays.DoesNotExist(f"Run {self.pk} has not finished.")
        return self.arrays

    def cell_range(self, majority: int, label: int) -> range:
        """Where a cell's images are in `by_cell`."""
        sizes = [size for row in self.cells for size in row]
        index = majority * len(self.cells) + label
        return range(sum(sizes[:index]), sum(sizes[: index + 1]))
