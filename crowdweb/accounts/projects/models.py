from django.conf import settings
from django.db import models
from django.urls import reverse


class Role(models.IntegerChoices):
    """Each role can do all that the ones before it can."""

    #: Votes in the project's collections, and sees nothing else.
    ANNOTATOR = 0, "annotator"
    VIEWER = 1, "viewer"
    EXPERT = 2, "expert"
    ADMIN = 3, "admin"


class LivingProjects(models.Manager["Project"]):
    def get_queryset(self) -> models.QuerySet["Project"]:
        return super().get_queryset().filter(deleted=None)


class Project(models.Model):
    name = models.CharField(max_length=200)
    description = models.TextField(blank=True)
    created = models.DateTimeField(auto_now_add=True)
    #: Once set, nobody sees the project, and a job is removing its rows.
    deleted = models.DateTimeField(null=True)

    # The first manager is the one that Django itself uses, and it must miss no row.
    everything = models.Manager["Project"]()
    objects = LivingProjects()

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("project", args=[self.pk])

    def lock(self) -> None:
        """Hold the row until the transaction ends."""
        list(Project.everything.select_for_update(no_key=True).filter(pk=self.pk).values("pk"))


class Member(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="members")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="memberships")
    role = models.PositiveSmallIntegerField(choices=Role)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "user"], name="one_membership")]

    def __str__(self) -> str:
        return f"{self.user} in {self.project}"


class Invitation(models.Model):
    """A link that lets one person join. Only its secret's hash is stored, and using it deletes it."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="invitations")
    role = models.PositiveSmallIntegerField(choices=Role)
    #: Whom it is meant for, to tell it from the others.
    note = models.CharField(max_length=100, blank=True)
    digest = models.CharField(max_length=64, unique=True)
    created_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    expires = models.DateTimeField()

    def __str__(self) -> str:
        return f"Invitation to {self.project}"
