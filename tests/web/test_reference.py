"""What a reader is told: by the API's reference, and of our words."""

import re
from pathlib import Path

from django.conf import settings

from crowdweb.core import glossary


def test_each_route_has_a_summary_and_each_token_says_whose_it_is(api, viewer):
    schema = api(viewer).get("/api/v1/schema/?format=json").json()
    routes = {(path, verb): about for path, verbs in schema["paths"].items() for verb, about in verbs.items()}
    assert [route for route, about in routes.items() if not about.get("summary")] == []
    about = routes["/api/v1/account/password/", "post"]
    assert about["summary"] == "Change your password"
    assert about["description"] == "Browsers are signed out; tokens keep working."
    schemes = schema["components"]["securitySchemes"]
    assert [name for name in schemes if "Yours" in schemes[name]["description"]] == ["tokenAuth"]


def test_the_pages_explain_just_the_words_of_the_glossary():
    pages = "".join(path.read_text() for path in Path(settings.TEMPLATES[0]["DIRS"][0]).rglob("*.html"))
    assert set(re.findall(r'(?:\{% term | word=)"([^"]+)"', pages)) == set(glossary.TERMS)
