"""What the review routes take and give."""

from rest_framework import serializers

from crowdweb.core.api import Id, ImageKey, PageQuery
from crowdweb.review.ballots import Uncounted
from crowdweb.review.explanation import Reason
from crowdweb.review.history import Status
from crowdweb.runs.api import LabelSerializer


class FinalRun(serializers.Serializer):
    run = Id(allow_null=True, help_text="Send null to follow the latest run of the default method.")
    chosen = serializers.BooleanField(read_only=True, help_text="Whether a reviewer picked it.")


class CellQuery(PageQuery):
    majority = serializers.CharField()
    label = serializers.CharField()  # type: ignore[assignment]


class AccuracySerializer(serializers.Serializer):
    images = serializers.IntegerField(
        help_text="Those with a true label, and no expert's when the run started."
    )
    right = serializers.IntegerField()


class KindSerializer(serializers.Serializer):
    label = serializers.CharField()  # type: ignore[assignment]
    images = serializers.IntegerField()
    split = serializers.BooleanField(help_text="Whether workers part ways on it.")
    shares = serializers.DictField(child=serializers.FloatField(), help_text="Of its votes, by choice.")
    examples = serializers.ListField(child=serializers.CharField(), help_text="Image keys.")


class FindingsSerializer(serializers.Serializer):
    sentences = serializers.ListField(child=serializers.CharField())
    kinds = KindSerializer(many=True)
    other_definition = serializers.ListField(
        child=serializers.CharField(), help_text="The clearest cases of workers who hold another definition."
    )
    drift = serializers.ListField(
        child=serializers.FloatField(),
        help_text="Accuracy from workers' first votes to their last; empty unless it drifted.",
    )


class DifferenceSerializer(serializers.Serializer):
    image = serializers.CharField()
    first = LabelSerializer()
    second = LabelSerializer()


class ComparisonSerializer(serializers.Serializer):
    choices = serializers.ListField(child=serializers.CharField())
    pairs = serializers.ListField(
        child=serializers.ListField(child=serializers.IntegerField()),
        help_text="Each is [first run's label, second's, images], the labels as places in `choices`.",
    )
    only_first = serializers.IntegerField(help_text="Images that only the first run saw.")
    only_second = serializers.IntegerField()
    next = serializers.CharField(allow_null=True)
    results = DifferenceSerializer(many=True)


class Threshold(serializers.Serializer):
    threshold = serializers.FloatField(min_value=0, max_value=1)


class BarSerializer(serializers.Serializer):
    low = serializers.FloatField()
    high = serializers.FloatField()
    images = serializers.IntegerField()


class PreviewSerializer(serializers.Serializer):
    threshold = serializers.FloatField(help_text="As asked, to three decimals.")
    counts = serializers.DictField(child=serializers.IntegerField(), help_text="Images by label.")
    changed = serializers.IntegerField(help_text="Labels that would differ from the run's.")
    final_counts = serializers.DictField(
        child=serializers.IntegerField(),
        help_text="`counts`, with today's expert labels laid over the run's.",
    )
    final_changed = serializers.IntegerField(help_text="`changed`, but for the images that experts labelled.")
    histogram = BarSerializer(many=True, help_text="Of the second choice's probability.")
    below = LabelSerializer(many=True, help_text="The nearest images, with the run's own labels.")
    above = LabelSerializer(many=True)


class QueueQuery(PageQuery):
    run = Id(
        required=False, help_text="Whose order to follow. By default the final run's; `next` keeps to it."
    )


class SuspectSerializer(serializers.Serializer):
    image = serializers.CharField()
    label = serializers.CharField(help_text="As given, unless an expert had changed it before the run.")  # type: ignore[assignment]
    suggested = serializers.CharField(help_text="The likeliest label, which may be the same.")
    probability = serializers.FloatField(help_text="That `label` is right.")
    suggested_probability = serializers.FloatField()


class ImageQuery(serializers.Serializer):
    image = ImageKey(help_text="The image's key.")
    run = Id(required=False, help_text="Whose weights to give. By default the final run's.")


class BallotSerializer(serializers.Serializer):
    worker = serializers.CharField()
    label = serializers.CharField(help_text="The choice that it counts as.")  # type: ignore[assignment]
    answer = serializers.CharField(help_text="As the file had it.")
    time = serializers.DateTimeField(allow_null=True)
    seconds = serializers.FloatField(allow_null=True)
    weight = serializers.FloatField(allow_null=True)
    uncounted = serializers.ChoiceField(
        Uncounted.choices, allow_null=True, help_text="Why it does not count."
    )


class RunLabelSerializer(LabelSerializer):
    run = serializers.IntegerField()
    method = serializers.CharField()


class WordSerializer(serializers.Serializer):
    expert = serializers.CharField(source="user", allow_null=True)
    label = serializers.CharField(source="spelled", read_only=True)  # type: ignore[assignment]
    source = serializers.CharField()  # type: ignore[assignment]
    note = serializers.CharField()
    settles = serializers.BooleanField()
    action = serializers.UUIDField()
    created = serializers.DateTimeField()
    undone = serializers.DateTimeField(allow_null=True)


class HistorySerializer(WordSerializer):
    status = serializers.CharField(help_text=f"Where it stands today: {', '.join(Status.values)}.")


class ExplanationSerializer(serializers.Serializer):
    image = serializers.CharField()
    final = LabelSerializer(allow_null=True, help_text="Null if the image has no label.")
    runs = RunLabelSerializer(many=True, help_text="The latest of each method.")
    votes = BallotSerializer(many=True)
    history = HistorySerializer(many=True, help_text="What experts said, the newest first.")
    reason = serializers.CharField(help_text=f"What decided the run's label: {', '.join(Reason.values)}.")
    explanation = serializers.CharField(help_text="The same as a sentence.")


class DisputeSerializer(serializers.Serializer):
    image = serializers.CharField()
    labels = WordSerializer(many=True, help_text="Each expert's latest word.")


class Action(serializers.Serializer):
    action = serializers.UUIDField(help_text="From saving labels, or from their history.")


class Undone(serializers.Serializer):
    undone = serializers.IntegerField(help_text="How many labels were taken back.")
