from django import forms

from crowdweb.accounts.forms import PASSWORD_HELP, USERNAME_HELP, NewPasswordForm, password_field
from crowdweb.accounts.projects.models import Role
from crowdweb.core.forms import EditForm

#: What each role may do, to follow "can".
ABILITIES = {
    Role.ANNOTATOR: "only vote in the project's collections",
    Role.VIEWER: "also read and export everything",
    Role.EXPERT: "also label, review, run methods and make releases",
    Role.ADMIN: "also import, collect votes, delete and manage members",
}


class SettingsForm(EditForm):
    name = forms.CharField(max_length=200)
    description = forms.CharField(
        max_length=10_000,
        required=False,
        widget=forms.Textarea(attrs={"rows": 4}),
        help_text="Each new release's data card quotes it. Say where the votes are from, and if they are simulated.",
    )


class RoleForm(forms.Form):
    role = forms.TypedChoiceField(
        choices=Role.choices, coerce=lambda value: Role(int(value)), initial=Role.EXPERT
    )


class InvitationForm(RoleForm):
    note = forms.CharField(
        label="Who it is for", max_length=100, required=False, help_text="Optional. Only admins see this."
    )


class JoinForm(NewPasswordForm):
    username = forms.CharField(
        max_length=150,
        help_text=USERNAME_HELP,
        widget=forms.TextInput(
            attrs={"autocomplete": "username", "autocapitalize": "none", "autofocus": True}
        ),
    )
    password = password_field("Password", "new-password", PASSWORD_HELP)
    field_order = ["username", "password"]
