from django import forms


class BatchForm(forms.Form):
    confidence = forms.TypedChoiceField(
        label="Less sure than", coerce=float, choices=[(s, f"{s:.0%}") for s in (0.7, 0.8, 0.9, 0.95, 0.99)]
    )
    min_votes = forms.IntegerField(label="Or fewer votes than", min_value=1, max_value=1000)


class ReleaseForm(forms.Form):
    name = forms.CharField(max_length=100, help_text="Scripts fetch it by this name, which can't be changed.")
    notes = forms.CharField(
        max_length=10_000,
        required=False,
        widget=forms.Textarea(attrs={"rows": 2}),
        help_text="Optional, for the data card: what it is for, or what is new.",
    )
    allow_stale = forms.BooleanField(
        required=False, label="Freeze the labels as they stand, without a new run"
    )
