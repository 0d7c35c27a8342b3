from django import forms

from crowdweb.core.forms import EditForm


class NameForm(EditForm):
    name = forms.CharField()


def sent_from(page, name, stored):
    return NameForm({"shown": page["shown"].value(), "name": name}, initial={"name": stored})


def test_a_stale_form_names_the_change_that_it_would_undo():
    page = NameForm(initial={"name": "old"})
    assert sent_from(page, "mine", "old").is_valid()
    assert sent_from(page, "theirs", "theirs").is_valid()
    stale = sent_from(page, "mine", "theirs")
    assert "It now has Name: “theirs”" in stale.non_field_errors()[0]
    again = sent_from(stale, "mine", "theirs")
    assert again.is_valid() and again.cleaned_data == {"name": "mine"}
