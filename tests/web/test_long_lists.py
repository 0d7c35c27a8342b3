"""Lists within the stated 20,000 items are taken, however far past Django's default 2.5 MB."""

import pytest

from crowdweb.synsets.models import Synset
from tests.factories import drain

KEYS = [f"https://pictures.example/{'folder/' * 15}{number}.jpg" for number in range(20_000)]


def test_votes_addresses_and_expert_labels(project, admin, api, web):
    client = api(admin)
    votes = [{"synset": "cat", "image": key, "worker": "w", "label": "yes"} for key in KEYS]
    assert client.post(f"/api/v1/projects/{project.pk}/votes/", votes).status_code == 202
    drain()
    synset = f"/api/v1/synsets/{Synset.objects.get().pk}"
    assert client.post(f"{synset}/images/", [{"image": key, "url": key} for key in KEYS]).status_code == 202
    saved = client.post(f"{synset}/expert-labels/", [{"image": key, "label": "yes"} for key in KEYS]).json()
    assert saved.get("saved") == len(KEYS), saved


@pytest.mark.parametrize("route", ["projects/{0.project_id}/votes", "synsets/{0.pk}/expert-labels"])
def test_a_larger_request_is_refused_with_the_limit(synset, admin, api, route):
    body = b" " * (32 * 1024**2) + b"[]"
    refused = api(admin).post(f"/api/v1/{route.format(synset)}/", body, content_type="application/json")
    assert refused.status_code == 400 and "33,554,432 bytes" in refused.json()["detail"]
