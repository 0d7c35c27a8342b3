from crowdweb.experts.audits import samples
from tests.routes.table import Route, of_synset


def of_audit(world):
    """Made anew for each attempt, which is rolled back."""
    world.audit = samples.start(world.run, sample_size=2, user=None)
    return [world.audit.pk]


def sampled(world):
    return world.audit.sample.earliest("pk")


ROUTES = [
    Route("audits", "viewer", of_synset),
    Route("audits", "expert", of_synset, "post", lambda w: {"run": w.run.pk, "sample_size": 5}),
    Route("audit", "viewer", of_audit),
    Route("audit-judge", "expert", of_audit),
    Route("audit-judge", "expert", of_audit, "post", lambda w: {"image": sampled(w).pk, "answer": "unseen"}),
    Route("audit-delete", "admin", of_audit, "post"),
    Route("api:audits", "viewer", of_synset),
    Route("api:audits", "expert", of_synset, "post"),
    Route("api:audit", "viewer", of_audit),
    Route("api:audit", "admin", of_audit, "delete"),
    Route("api:audit-sample", "viewer", of_audit),
    Route(
        "api:audit-marks",
        "expert",
        of_audit,
        "post",
        lambda w: [{"image": sampled(w).image.key, "label": "no"}],
    ),
]
