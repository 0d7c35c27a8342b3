"""What forms share."""

import hashlib
from typing import Any

from django import forms


class EditForm(forms.Form):
    """For editing stored values, which it takes as `initial`. It never undoes a change that its page did not show."""

    shown = forms.CharField(widget=forms.HiddenInput, required=False)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        stored = repr(sorted(self.initial.items())).encode()
        self.fields["shown"].initial = hashlib.sha256(stored).hexdigest()

    def clean(self) -> dict[str, Any]:
        shown, today = self.cleaned_data.pop("shown", ""), self.fields["shown"].initial
        theirs = [
            f"{self[name].label}: “{self.initial[name]}”"
            for name in self.changed_data
            if name in self.initial
        ]
        if shown and shown != today and theirs:
            self.data = {name: self.data.get(name) for name in self.data} | {"shown": today}
            raise forms.ValidationError(
                f"Not saved: somebody changed this after you opened it. It now has {'; '.join(theirs)}. "
                "Save again to replace that."
            )
        return self.cleaned_data
