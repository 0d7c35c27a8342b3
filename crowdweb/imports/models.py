from django.conf import settings
from django.db import models
from django.urls import reverse

from aggregation.readers import without_advice
from crowdweb.accounts.projects.models import Project
from crowdweb.core.jobs.models import Job
from crowdweb.synsets.models import Arrays, ImageSet, Picture, Synset
from crowdweb.votes.models import VoteSource


class Kind(models.TextChoices):
    """What a file is read as."""

    VOTES = "votes", "Votes, pictures or both"
    DATASET = "dataset", "A labelled data set, to find its wrong labels"
    PICTURES = "pictures", "Pictures only"
    LABELS = "labels", "Expert labels, which methods learn from"
    TRUTH = "truth", "True labels, only to score the runs"
    DEFINITIONS = "definitions", "Synsets' names and definitions"
    METADATA = "metadata", "Metadata of the images, such as patient or split"
    FEATURES = "features", "Features of the images, as an .npz"


class State(models.TextChoices):
    #: Uploaded, and waiting at the preview. It has no job yet.
    DRAFT = "draft"
    #: Its job waits, runs or failed. Whatever it wrote is invisible.
    PENDING = "pending"
    DONE = "done"
    UNDONE = "undone"


#: In `Import.changes`: the id of the synset to which the import adds images, and whether it was made for them.
ADDS_TO, MADE_FOR = "adds_to", "made_for"


class Import(models.Model):
    """Files that were uploaded together. They are previewed, shown and undone as one."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="imports")
    job = models.OneToOneField(Job, models.RESTRICT, null=True, related_name="+")
    kind = models.CharField(max_length=20, choices=Kind, default=Kind.VOTES)
    state = models.CharField(max_length=10, choices=State, default=State.DRAFT)
    name = models.TextField()
    #: What it did; for a draft, what it would do.
    report = models.JSONField(default=dict)
    #: A CSV of the rows and pictures that it could not use.
    skipped = models.FileField(max_length=200, blank=True)
    synsets = models.ManyToManyField(Synset, related_name="imports")
    #: Owns its votes. None until its job begins.
    source = models.OneToOneField(VoteSource, models.RESTRICT, null=True, related_name="+")
    #: `wnid`, `name` and `definition`, kept for synsets that come later.
    definitions = models.OneToOneField(Arrays, models.SET_NULL, null=True, related_name="+")
    #: For undoing: `declared`, the ids of choices; `described`, synset id → field → [before, after];
    #: `features`, the ids of the files of features that it brought; and `moved`, as `homes` has it.
    changes = models.JSONField(default=dict)
    #: It may have written rows or files that are not, or no longer, visible.
    needs_cleanup = models.BooleanField(default=False)
    created_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+")
    created = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("import", args=[self.pk])

    @property
    def status(self) -> str:
        """The state, or until its votes are counted the job's: queued, running or failed."""
        is_counting = self.state == State.DONE and self.job and self.job.waiting
        return self.job.status if self.job and (self.state == State.PENDING or is_counting) else self.state

    @property
    def is_clear(self) -> bool:
        """Of a draft: whether its preview has neither a question nor a refusal."""
        return not {"question", "refusal"} & self.report.keys()

    @property
    def refusal(self) -> str:
        """In words for a page."""
        if self.state == State.DRAFT:
            return without_advice(self.report.get("refusal", ""))
        return self.job.error_for_pages if self.job else ""

    @property
    def result(self) -> dict[str, object]:
        """What its job answers with."""
        parts = (*Kind.values, "skipped", "notes")
        return {"import": self.pk} | {name: self.report[name] for name in parts if name in self.report}

    @property
    def vote_source(self) -> VoteSource:
        """Of an import whose job has begun."""
        if self.source is None:
            raise VoteSource.DoesNotExist(f"Import {self.pk} has not begun.")
        return self.source


class Upload(models.Model):
    """One file of an import, and how it is read."""

    source = models.ForeignKey(Import, models.CASCADE, related_name="uploads")
    kind = models.CharField(max_length=20, choices=Kind, default=Kind.VOTES)
    name = models.TextField()
    #: Deleted once read, since some platforms' exports hold workers' addresses.
    file = models.FileField(max_length=200, blank=True)
    #: A feed makes an import of each request, and looks for an earlier one with the same bytes.
    sha256 = models.CharField(max_length=64, db_index=True)
    #: Of the header, to find the mapping again for the next such file.
    signature = models.CharField(max_length=64, blank=True)
    mapping = models.JSONField(default=dict)
    #: For a draft, what its form needs: the columns, the answers, and a question or a refusal if it has one.
    #: Once imported, `files`: for each table of votes in it, its format, question and synset.
    found = models.JSONField(default=dict)

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        return self.name

    @property
    def project(self) -> Project:
        return self.source.project

    def is_like(self, other: "Upload") -> bool:
        """Whether the two have one header, and are read as the same kind."""
        return bool(self.signature) and (self.signature, self.kind) == (other.signature, other.kind)


#: The column of metadata that names the picture from which a box was cut.
WHOLE_PICTURE = "picture"
#: Takes a deleted picture's place in an original's ZIP. With the file gone, its label could fall to a namesake.
ERASED = b"This picture was deleted in Crowdweb.\n"


class Original(models.Model):
    """A labelled data set as it was uploaded, so that it can be given back with only its labels changed. Its arrays:

    - `index` of its images; `duplicates`, those with the same bytes, as `Likeness` has them
    - `boxes`, if it has any: the whole `picture`, and the box's `edges` there as shares; `box_index`
    """

    upload = models.ForeignKey(Upload, models.CASCADE, related_name="+")
    #: A training set that is made from it outlives the synset.
    synset = models.ForeignKey(Synset, models.SET_NULL, null=True, related_name="originals")
    file = models.FileField(max_length=200)
    arrays = models.OneToOneField(Arrays, models.CASCADE, related_name="+")

    def __str__(self) -> str:
        return self.upload.name


class HeldPicture(models.Model):
    """That an upload holds a picture, and for which images. Uploads with the same bytes at one path share it."""

    upload = models.ForeignKey(Upload, models.CASCADE, related_name="held")
    picture = models.ForeignKey(Picture, models.CASCADE, related_name="held")
    #: A row with none offers the picture to votes that come later. An upload that names a synset has no such rows.
    image_set = models.ForeignKey(ImageSet, models.CASCADE, null=True, related_name="held")

    def __str__(self) -> str:
        return f"{self.picture} of {self.upload}"


class Truth(models.Model):
    """The true labels that one import gave for one synset."""

    source = models.ForeignKey(Import, models.CASCADE, related_name="truths")
    synset = models.ForeignKey(Synset, models.CASCADE, related_name="truths")
    #: `labels`: image (its id) and answer (a choice's id, or one of `truth.MARKS`), sorted by image.
    arrays = models.OneToOneField(Arrays, models.CASCADE, related_name="+")
    #: Of the expert labels that it made. None if it only evaluates.
    action = models.UUIDField(null=True)

    def __str__(self) -> str:
        return f"{self.source} for {self.synset}"
