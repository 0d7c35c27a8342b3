from django.db import models


class Submission(models.Model):
    """A form that was sent, so that `once` knows it if it comes again."""

    #: A hash of all that was sent.
    digest = models.CharField(max_length=64, unique=True)
    created = models.DateTimeField(auto_now_add=True, db_index=True)
    finished = models.BooleanField(default=False)
    #: Where its answer led. Empty if the answer was a page.
    location = models.TextField(blank=True)

    def __str__(self) -> str:
        return self.digest
