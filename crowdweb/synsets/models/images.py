"""Images, which votes are about, and the picture files that show them."""

import re
from collections.abc import Callable
from typing import Any

from django.db import models
from django.urls import reverse

from crowdweb.projects.models import Project
from crowdweb.synsets.models.keyed import Keyed

WEB_ADDRESS = re.compile(r"https?://[^\s/]", re.IGNORECASE)


class Picture(models.Model):
    """An uploaded picture file. It waits here until an image's key matches its path."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="pictures")
    #: Set if it was uploaded for one synset. No other synset's image gets it.
    synset = models.ForeignKey("synsets.Synset", models.SET_NULL, null=True, related_name="pictures")
    #: As the user named it. The stored files' names are the server's own.
    path = models.TextField()
    #: Of the uploaded bytes.
    sha256 = models.CharField(max_length=64)
    file = models.FileField(max_length=200)
    #: The uploaded bytes, where `file` had to be converted.
    original = models.FileField(max_length=200, blank=True)
    thumbnail = models.FileField(max_length=200)
    width = models.PositiveIntegerField()
    height = models.PositiveIntegerField()

    def __str__(self) -> str:
        return self.path


class Image(Keyed):
    """Synsets share an image by its key. `Synset.images_by_id` gives it with the picture that one synset shows."""

    #: Where the export said the picture is, when the key itself does not.
    location = models.TextField(blank=True)
    picture = models.ForeignKey(Picture, models.SET_NULL, null=True, related_name="images")

    @classmethod
    def new_columns(cls) -> dict[str, Callable[[str], Any]]:
        return {"location": lambda key: ""}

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


class SynsetImage(models.Model):
    """What one synset holds of an image apart from votes: that it belongs, and its own picture or address."""

    synset = models.ForeignKey("synsets.Synset", models.CASCADE, related_name="own_images", db_index=False)
    image = models.ForeignKey(Image, models.CASCADE, related_name="+")
    #: Whether it belongs to the synset even with no vote.
    added = models.BooleanField(default=False)
    #: Either of these takes the place of the image's own picture and location.
    picture = models.ForeignKey(Picture, models.SET_NULL, null=True, related_name="+")
    location = models.TextField(blank=True)
    #: `key_digest` of its key's `matching.Name.group`, by which later votes find an added image.
    group = models.BigIntegerField()
    #: The keys under which votes have joined it. They keep it, whatever is added later.
    aliases = models.JSONField(default=list)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["synset", "image"], name="one_synset_image")]
        indexes = [models.Index(fields=["synset", "group"], name="synset_images_by_group")]

    def __str__(self) -> str:
        return f"{self.image} in {self.synset}"
