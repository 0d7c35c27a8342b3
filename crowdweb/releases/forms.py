from django import forms


class ReleaseForm(forms.Form):
    name = forms.CharField(max_length=100, help_text="Scripts fetch it by this name, which can't be changed.")
    notes = forms.CharField(
        max_length=10_000,
        required=False,
        widget=forms.Textarea(attrs={"rows": 2}),
        help_text="Optional, for the data card: what it is for, or what is new.",
    )
