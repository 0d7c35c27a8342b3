"""Images, which votes are about, with their sets, their picture files and their metadata."""

import re
from collections.abc import Iterable, Mapping

from django.db import models
from django.urls import reverse

from crowdweb.accounts.projects.models import Project
from crowdweb.synsets.models.arrays import Arrays
from crowdweb.synsets.models.keyed import Digested, Ensured, find, find_or_create, key_digest

WEB_ADDRESS = re.compile(r"https?://[^\s/]", re.IGNORECASE)


class ImageSet(models.Model):
    """The images that some synsets are about. A key such as `1` means something only within its set."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="image_sets")

    def __str__(self) -> str:
        return f"image set {self.pk}"


class Picture(models.Model):
    """An uploaded picture file. The imports that hold it say which image sets it is for."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="pictures")
    #: As the user named it. The stored files' names are the server's own.
    path = models.TextField()
    #: Of the uploaded bytes.
    sha256 = models.CharField(max_length=64)
    file = models.FileField(max_length=200)
    #: The uploaded bytes, where `file` had to be converted.
    original = models.FileField(max_length=200, blank=True)
    thumbnail = models.FileField(max_length=200)
    #: A large picture as a collection's workers get it, once one has asked for it.
    for_workers = models.FileField(max_length=200, null=True)
    width = models.PositiveIntegerField()
    height = models.PositiveIntegerField()

    class Meta:
        indexes = [models.Index(fields=["project", "sha256"], name="pictures_by_content")]

    def __str__(self) -> str:
        return self.path


class Image(Digested):
    image_set = models.ForeignKey(ImageSet, models.CASCADE, related_name="images")
    key = models.TextField()
    #: Where the export said the picture is, when the key itself does not.
    location = models.TextField(blank=True)
    picture = models.ForeignKey(Picture, models.SET_NULL, null=True, related_name="images")

    class Meta:
        # The digest comes first, so that a key is also found quickly among all of a project's sets.
        constraints = [
            models.UniqueConstraint(fields=["digest", "image_set", "collision"], name="one_image_in_set")
        ]

    def __str__(self) -> str:
        return self.key

    @classmethod
    def ids_in(cls, image_set_id: int, keys: Iterable[str]) -> dict[str, int]:
        """The ids of those keys that exist."""
        return find(cls, {"image_set_id": image_set_id}, "key", {key: key_digest(key) for key in keys})

    @classmethod
    def ensure_in(
        cls, image_set_id: int, keys: Iterable[str], locations: Mapping[str, str] | None = None
    ) -> Ensured:
        """The ids of these keys, creating those that are new."""
        given = locations or {}
        columns = {"location": lambda key: given.get(key, "")}
        return find_or_create(cls, {"image_set_id": image_set_id}, "key", keys, columns)

    @property
    def project(self) -> Project:
        return self.image_set.project

    @property
    def remote_url(self) -> str:
        """For the browser alone to load, and only by http(s)."""
        return next((text for text in (self.location, self.key) if WEB_ADDRESS.match(text)), "")

    @property
    def src(self) -> str:
        return reverse("picture", args=[self.picture_id]) if self.picture_id else self.remote_url

    @property
    def thumbnail_src(self) -> str:
        return reverse("thumbnail", args=[self.picture_id]) if self.picture_id else self.remote_url

    @property
    def short_key(self) -> str:
        """A path's telling end, for captions."""
        return "/".join(self.key.split("/")[-2:]) if self.remote_url == self.key else self.key


class AddedImage(models.Model):
    """An image that belongs to a synset even with no vote."""

    synset = models.ForeignKey("synsets.Synset", models.CASCADE, related_name="added_images", db_index=False)
    image = models.ForeignKey(Image, models.CASCADE, related_name="+")
    #: It was added as a picture, and leaves the synset with it.
    as_picture = models.BooleanField(default=False)
    #: `synsets.images.group_of` its key, by which later votes find an added image.
    group = models.BigIntegerField()
    #: The keys under which votes have joined it. They keep it, whatever is added later.
    aliases = models.JSONField(default=list)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["synset", "image"], name="one_synset_image")]
        indexes = [models.Index(fields=["synset", "group"], name="synset_images_by_group")]

    def __str__(self) -> str:
        return f"{self.image} in {self.synset}"


class Metadata(models.Model):
    """What one import said about some images of one set. It shows while its source is live.

    Its arrays are `index`, which finds an image's row, and the text of each column under its place in `columns`.
    """

    source = models.ForeignKey("votes.VoteSource", models.CASCADE, related_name="metadata")
    image_set = models.ForeignKey(ImageSet, models.CASCADE, related_name="metadata")
    columns = models.JSONField()
    arrays = models.OneToOneField(Arrays, models.CASCADE, related_name="+")

    def __str__(self) -> str:
        return ", ".join(self.columns)
