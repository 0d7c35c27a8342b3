from typing import Any

from django import forms

from aggregation.choices import place_of_yes
from crowdweb.core.templatetags.pages import counted
from crowdweb.experts.audits import samples
from crowdweb.runs.models import Run
from crowdweb.synsets.models import Synset


class RunField(forms.ModelChoiceField):
    def label_from_instance(self, run: Run) -> str:
        seen = f" · saw {counted(run.expert_count, 'expert label')}" if run.expert_count else ""
        return f"{run} · {run.created:%d %b, %H:%M:%S}{seen}{' (stale)' if run.stale else ''}"


class SizeForm(forms.Form):
    sample_size = forms.IntegerField(
        label="Images to judge",
        initial=samples.DEFAULT_SIZE,
        min_value=1,
        max_value=samples.MAX_SIZE,
        help_text="More images give narrower intervals. It can't be changed later.",
    )


class AuditForm(SizeForm):
    run = RunField(Run.objects.none(), empty_label=None, label="Run to audit")
    choice = forms.ChoiceField(
        label="Compare with majority vote on",
        required=False,
        widget=forms.Select({"data-picks": True}),
        help_text="One choice counts as yes, and all others as no. The error rate is of all labels either way.",
    )

    def __init__(self, synset: Synset, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        fields: Any = self.fields
        fields["run"].queryset = synset.runs.done().defer("findings", "pairs").order_by("-pk")
        names = synset.current.choice_names
        if place_of_yes(names) is None and not (synset.has_tags or synset.current.solo):
            fields["choice"].choices = [("", "Every choice"), *((name, name) for name in names)]
        else:
            del fields["choice"]
