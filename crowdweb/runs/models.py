from typing import Self

from django.db import models
from django.db.models.functions import Coalesce, Greatest
from django.urls import reverse

from aggregation import methods
from aggregation.methods import THRESHOLD
from crowdweb.accounts.projects.models import Project
from crowdweb.core.jobs.models import PENDING, Job, Status
from crowdweb.synsets.models import Arrays, Snapshot, Synset

#: The runs that give the final labels without being chosen. One with another threshold is only a trial.
BY_DEFAULT = models.Q(method=methods.DEFAULT, parameters__threshold=THRESHOLD.default)


class RunQuerySet(models.QuerySet["Run"]):
    def whole(self) -> Self:
        """With all that a page or route reads."""
        return self.filter(synset__snapshot__isnull=False).select_related(
            "job", "arrays", "snapshot__arrays", "synset__project", "synset__snapshot__arrays"
        )

    def with_arrays(self) -> Self:
        """For runs whose synset is at hand, and whose results will be read."""
        return self.select_related("job", "arrays", "snapshot__arrays")

    def done(self) -> Self:
        return self.filter(arrays__isnull=False)

    def pending(self) -> Self:
        # Not `arrays=None`, which SQLite would answer from that column's index, reading every pending run.
        runs = self.alias(result=Coalesce("arrays", 0, output_field=models.IntegerField()))
        return runs.filter(result=0, error="", job__status__in=PENDING)

    def latest_of_each(self) -> Self:
        """Of one synset's runs, each method's newest; but a fresh one goes before a newer one that is stale."""
        fresh = models.Max("pk", filter=models.Q(revision=models.F("synset__revision")))
        not_begun = models.Max("pk", filter=models.Q(revision=None), default=0)
        newest = Greatest(Coalesce(fresh, models.Max("pk")), not_begun)
        return self.filter(pk__in=self.values("method").annotate(newest=newest).values("newest"))

    def final_first(self) -> Self:
        """A synset's final labels come from the first of its runs in this order."""
        eligible = models.Q(chosen=True) | BY_DEFAULT
        return self.done().filter(eligible).order_by("-chosen", "-revision", "-pk")


class Run(models.Model):
    """One method on one snapshot. Its results never change once stored.

    Rows are the snapshot's. The arrays:

    - `images`: label (-1 where it had nothing to go by), tie, probabilities (per choice; see `summaries.py`),
      expert (the label that it saw, or -1)
    - `labels`: the labels alone, for reading all at once
    - `by_cell`: the rows with a vote by (majority, label), the surest first; `pairs` says how many each has
    - `doubtful`: the rows with a label, the label most likely to be wrong first
    - `by_chance`, with two choices: the rows that a threshold can move, by rising probability of the second
    - `thresholds`, with it: for 0, 0.001 … 1, where it `cut`s `by_chance` and how many images are `accepted`
    - `disagreements`: the rows with a vote whose label is not the majority's, ascending
    - `by_outcome`, `outcomes`: see `outcomes.py`
    - `votes_label`, if it saw features or predictions: the label that each image's votes give without them
    - `weights`: one per vote
    - `workers`: what the method learned, a column each. In runs of release 1.0 it holds `confusion` too.
    - `confusions`, for some methods: `aggregation.methods.Confusions`; `confusion_starts`: each worker's first row
    - `profiles` (a row per worker) and `profile_…`: the parts of `quality.profile_workers`. `profile_rates` has
      the workers' rows for each choice in turn. Older runs lack `profile_echoes`, and the flags that came with it.
    - `given`, for a labelled data set: each row's given label, or -1. `suspects`, if it also saw features or
      predictions: id, label, `suggested` and its `probability`, where that is the likelier, the likeliest first
    - `lesson`, for some methods: what an expert's label on each image would teach
    - `sorted`, `misfits`, `next`, `pool`, with no crowd: see `solo.py`
    """

    synset = models.ForeignKey(Synset, models.CASCADE, related_name="runs")
    #: Small synsets are run many to a job.
    job = models.ForeignKey(Job, models.RESTRICT, related_name="runs")
    method = models.CharField(max_length=40)
    parameters = models.JSONField()
    #: Picked by a reviewer to give the final labels.
    chosen = models.BooleanField(default=False)
    #: Started by live votes, and so pruned as soon as a later run takes its place.
    interim = models.BooleanField(default=False)
    #: Why it failed, where its job went on with other runs.
    error = models.TextField(blank=True)
    created = models.DateTimeField(auto_now_add=True)

    # What it saw, set when it starts.
    snapshot = models.ForeignKey(Snapshot, models.RESTRICT, null=True, related_name="runs")
    #: The synset's latest revision with these inputs: see `refreshing/revisions.py`.
    revision = models.PositiveIntegerField(null=True)
    #: Of the expert labels. Empty once it can never be fresh again.
    expert_digest = models.CharField(max_length=64, blank=True)

    # What it found, set when it ends.
    arrays = models.OneToOneField(Arrays, models.RESTRICT, null=True, related_name="+")
    library_version = models.CharField(max_length=40, blank=True)
    expert_count = models.PositiveIntegerField(default=0)
    #: Which features and predictions it saw, and as `names` which model read the choices' names. Empty if none.
    evidence = models.JSONField(default=dict)
    #: [majority, label, images] for each pair that occurs, in order. Images with no vote have no majority.
    pairs = models.JSONField(default=list)
    #: For each choice, the images with no vote that it gave that label. Empty if there are none.
    unvoted_counts = models.JSONField(default=list)
    disagreement_count = models.PositiveIntegerField(default=0)
    #: Majorities that it overturned, and tied votes. None for a run of release 1.0: see `outcomes.counts`.
    overturned_count = models.PositiveIntegerField(null=True)
    tie_count = models.PositiveIntegerField(null=True)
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
        method = methods.offered().get(self.method)
        defaults = method.clean({}, 2) if method else {}
        changed = [f"{name} {own}" for name, own in self.parameters.items() if defaults.get(name) != own]
        return f"{self.method} ({', '.join(changed)})" if changed else self.method

    def get_absolute_url(self) -> str:
        return reverse("run", args=[self.pk])

    @property
    def project(self) -> Project:
        return self.synset.project

    @property
    def status(self) -> str:
        return Status.DONE if self.arrays_id else Status.FAILED if self.error else self.job.status

    @property
    def pending(self) -> bool:
        return self.status in PENDING

    @property
    def failure(self) -> str:
        return "" if self.arrays_id else self.error or self.job.error

    @property
    def stale(self) -> bool:
        return self.revision is not None and self.revision != self.synset.revision

    @property
    def is_default(self) -> bool:
        """As `BY_DEFAULT`."""
        return self.method == methods.DEFAULT and self.parameters.get(THRESHOLD.name) == THRESHOLD.default

    @property
    def first_guesses(self) -> bool:
        """Whether its labels rest on the choices' names, with nothing that a person has said."""
        return bool(self.findings.get("first_guesses"))

    @property
    def uses_expert(self) -> bool:
        return self.method not in methods.offered() or methods.get(self.method).uses_expert

    @property
    def label_counts(self) -> list[int]:
        """How many images it gave each choice."""
        counts = list(self.unvoted_counts) or [0] * len(self.seen.choices)
        for _, label, size in self.pairs:
            counts[label] += size
        return counts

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
        start = sum(size for *pair, size in self.pairs if pair < [majority, label])
        return range(start, start + sum(size for *pair, size in self.pairs if pair == [majority, label]))


def of_final_run(field: str) -> models.Subquery:
    """For a query of synsets: a field of the run that gives each its final labels."""
    return models.Subquery(Run.objects.filter(synset=models.OuterRef("pk")).final_first().values(field)[:1])
