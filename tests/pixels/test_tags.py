"""Features and the tags' names, on the server."""

from crowdweb.runs.labels import final_run
from crowdweb.synsets.features import embeddings
from crowdweb.synsets.models import Synset
from crowdweb.synsets.tags.likely import likely_tags
from tests.collecting import ok
from tests.factories import drain, images_of
from tests.pixels.test_solo import ARCHIVE, NAMES, TRUTH
from tests.releasing import walk
from tests.web import synsets


def test_the_names_rank_the_tags_and_a_few_labels_tag_the_rest(api, admin, project, settings, text_model):
    settings.FEATURES_MODEL, client = text_model, api(admin)
    made = ok(client.post(f"/api/v1/projects/{project.pk}/synsets/", {"name": "colours", "tags": NAMES}), 201)
    embeddings.expect_pictures(project, user=None)
    synsets.add(client, Synset(pk=made["id"]), ARCHIVE)
    question, keys = Synset.objects.get(pk=made["id"]), dict(images_of(project).values_list("pk", "key"))
    names = dict(question.tags.values_list("pk", "name"))
    assert {keys[pk]: names[tags[0]] for pk, tags in likely_tags(question, list(keys)).items()} == TRUTH

    said = [{"image": key, "label": TRUTH[key]} for key in list(TRUTH)[:12]]
    ok(client.post(f"/api/v1/synsets/{question.pk}/expert-labels/", said))
    drain()
    rows = walk(client, f"/api/v1/synsets/{question.pk}/labels/")
    assert {row["image"]: row["label"] for row in rows} == TRUTH
    assert not any(final_run(tag).stale for tag in question.tags.all())
