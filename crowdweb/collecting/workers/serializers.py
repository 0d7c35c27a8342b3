"""What the routes of a collection's link take and give."""

from typing import Any

from rest_framework import serializers

from crowdweb.collecting.workers.answers import Answer
from crowdweb.collecting.workers.models import SKIPS
from crowdweb.core.api import Id, ImageKey


def _tags(help_text: str) -> serializers.ListField:
    name = serializers.CharField(trim_whitespace=False)
    return serializers.ListField(child=name, required=False, max_length=10_000, help_text=help_text)


class Joining(serializers.Serializer):
    worker = ImageKey(max_length=100, required=False, allow_blank=True, help_text="A name, or an outside id.")
    study = serializers.CharField(max_length=100, required=False, allow_blank=True)
    session = serializers.CharField(max_length=100, required=False, allow_blank=True)
    consent = serializers.BooleanField(
        required=False, help_text="Needed if the collection has a consent text."
    )


class Joined(serializers.Serializer):
    token = serializers.CharField(help_text="Send it as `Authorization: Bearer TOKEN`.")


class NextQuery(serializers.Serializer):
    briefed = serializers.CharField(required=False, help_text="A briefing's `version`, not to get it again.")


class LeasedTask(serializers.Serializer):
    task = serializers.IntegerField()
    picture = serializers.CharField(help_text="An address. One on this server needs the token.")
    revision = serializers.IntegerField(help_text="To send with the answer. 0 unless one was taken back.")
    likely = _tags("Of many tags, those to offer first.")


class NextTasks(serializers.Serializer):
    tasks = LeasedTask(many=True, help_text="If there are none and it is not `done`, ask again soon.")
    choices = serializers.ListField(child=serializers.CharField(), help_text="Or the tags, if it has tags.")
    tags = serializers.BooleanField(help_text="Whether an answer is `labels`: all that apply.")
    done = serializers.BooleanField()
    paused = serializers.BooleanField()
    practice = serializers.BooleanField(help_text="Whether these tasks are practice, which gets feedback.")
    answered = serializers.IntegerField()
    skipped = serializers.IntegerField()
    at_most = serializers.IntegerField(help_text="How many this worker could be asked in all.")
    briefing = serializers.DictField(required=False, help_text="Instructions, examples and definitions.")
    completion_code = serializers.CharField(required=False, help_text="Once `done`.")
    return_url = serializers.CharField(required=False, help_text="Once `done`.")
    receipt = serializers.CharField(required=False, help_text="Once `done`. It is in the file to pay by.")
    withdrawn = serializers.BooleanField(
        required=False, help_text="Once `done`: whether the votes were deleted."
    )


class GivenAnswer(LeasedTask):
    label = serializers.CharField(required=False)  # type: ignore[assignment]
    labels = _tags("If it has tags.")
    skip = serializers.CharField(required=False)
    briefing = serializers.DictField(required=False, help_text="With the first of each synset on a page.")


class TaskAnswer(serializers.Serializer):
    task = Id()
    label = serializers.CharField(required=False, trim_whitespace=False)  # type: ignore[assignment]
    labels = _tags("In place of a label: all the tags that apply. An empty list says that none does.")
    skip = serializers.ChoiceField(
        [skip.value for skip in SKIPS], required=False, help_text="In place of a label."
    )
    undo = serializers.BooleanField(
        default=False, help_text="Takes the answer back. It needs a higher revision."
    )
    revision = serializers.IntegerField(
        default=0,
        min_value=0,
        max_value=1000,
        help_text="Raise it to change an answer.",
    )
    seconds = serializers.FloatField(
        required=False, help_text="How long it took. By default, the server's estimate."
    )
    briefing = serializers.CharField(
        required=False, max_length=16, help_text="The `version` that the worker read. By default, the task's."
    )

    def validate_seconds(self, seconds: float) -> float:
        if not 0 <= seconds < 10**7:
            raise serializers.ValidationError("That is not a duration.")
        return seconds

    def validate(self, given: dict[str, Any]) -> Answer:
        undo = given.pop("undo")
        if ("label" in given) + ("labels" in given) + ("skip" in given) + undo != 1:
            raise serializers.ValidationError("Send one of label, labels, skip and undo.")
        if undo and not given["revision"]:
            raise serializers.ValidationError("An undo needs a higher revision than its answer had.")
        return Answer(**given)


class Feedback(serializers.Serializer):
    task = serializers.IntegerField()
    label = serializers.CharField()  # type: ignore[assignment]
    labels = _tags("If it has tags.")


class AnswersReceipt(serializers.Serializer):
    accepted = serializers.IntegerField(help_text="How many were not repeats.")
    feedback = Feedback(many=True, help_text="The expert's labels, for practice only.")
    not_needed = serializers.ListField(
        child=serializers.IntegerField(), help_text="Tasks answered too late to be votes. They count as work."
    )
