from typing import Any

from django import forms
from django.contrib.auth.forms import AuthenticationForm

from crowdweb.accounts import throttle, users

USERNAME_HELP = "Letters, digits and @ . + - _"
PASSWORD_HELP = "At least 8 characters, and not a common one."


def password_field(label: str, autocomplete: str, help_text: str = "") -> forms.CharField:
    widget = forms.PasswordInput(attrs={"autocomplete": autocomplete})
    return forms.CharField(label=label, strip=False, max_length=1000, widget=widget, help_text=help_text)


class SignInForm(AuthenticationForm):
    error_messages = AuthenticationForm.error_messages | {"invalid_login": "Wrong username or password."}
    #: The seconds to wait, if the try was refused.
    wait = 0

    def clean(self) -> dict[str, Any]:
        if self.errors or self.request is None:
            return self.cleaned_data
        self.cleaned_data["username"] = users.spelling(self.cleaned_data["username"])
        try:
            with throttle.attempt(self.request, self.cleaned_data["username"]):
                return super().clean()
        except throttle.TooMany as refusal:
            self.wait = refusal.seconds
            raise forms.ValidationError(str(refusal)) from None


class NewPasswordForm(forms.Form):
    password = password_field("New password", "new-password", PASSWORD_HELP)
    again = password_field("The same again", "new-password")

    def clean_again(self) -> str:
        if self.cleaned_data["again"] != self.data.get("password"):
            raise forms.ValidationError("The two passwords differ.")
        return self.cleaned_data["again"]


class ChangePasswordForm(NewPasswordForm):
    old = password_field("Current password", "current-password")
    field_order = ["old"]


class TokenForm(forms.Form):
    name = forms.CharField(label="What it is for", max_length=100, help_text="Such as “training script”.")


class UserForm(forms.Form):
    username = forms.CharField(max_length=150, help_text=USERNAME_HELP)
    superuser = forms.BooleanField(required=False, label="A superuser, who manages all accounts and projects")
