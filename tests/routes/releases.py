from crowdweb.experts.audits import samples
from crowdweb.releases import comparisons
from tests import factories
from tests.releasing import freeze
from tests.routes.table import Route, of_project, of_synset


def release(world, name="v1"):
    return world.project.releases.filter(name=name).first() or freeze(world.project, name)


def of_release(world):
    return [release(world).pk]


def of_comparison(world):
    comparison = comparisons.start(release(world), release(world, "v0").pk, user=None)
    factories.drain()
    return [comparison.pk]


def of_audit(world):
    """Made anew for each attempt, which is rolled back."""
    world.drawn = samples.start(release(world), 2, user=None).sample.earliest("pk")
    return [world.drawn.audit_id]


def marks(world):
    return [{"synset": world.synset.name, "image": world.drawn.key, "label": "no"}]


def older(world):
    return {"old": release(world, "v0").pk}


def released_zip(world):
    return {"release": release(world).name, "format": "zip"}


ROUTES = [
    Route("export", "viewer", of_synset),
    Route("project-export", "viewer", of_project),
    Route("releases", "viewer", of_project),
    Route("releases", "expert", of_project, "post", lambda w: {"name": "v2"}),
    Route("release", "viewer", of_release),
    Route("release-delete", "admin", of_release, "post"),
    Route("release-compare", "viewer", of_release, "post", older),
    Route("release-comparison", "viewer", of_comparison),
    Route("release-audit-start", "expert", of_release, "post", lambda w: {"sample_size": 5}),
    Route("audit", "viewer", of_audit),
    Route("audit-judge", "expert", of_audit),
    Route("audit-judge", "expert", of_audit, "post", lambda w: {"image": w.drawn.pk, "answer": "0"}),
    Route("audit-delete", "admin", of_audit, "post"),
    Route("api:release-audits", "viewer", of_release),
    Route("api:release-audits", "expert", of_release, "post"),
    Route("api:release-audit", "viewer", of_audit),
    Route("api:release-audit", "admin", of_audit, "delete"),
    Route("api:release-audit-sample", "viewer", of_audit),
    Route("api:release-audit-marks", "expert", of_audit, "post", marks),
    Route("api:labels", "viewer", of_synset),
    Route("api:labels", "viewer", of_synset, query=released_zip),
    Route("api:needs-votes", "viewer", of_synset),
    Route("api:project-labels", "viewer", of_project),
    Route("api:project-labels", "viewer", of_project, query=released_zip),
    Route("api:project-needs-votes", "viewer", of_project),
    Route("api:releases", "viewer", of_project),
    Route("api:releases", "expert", of_project, "post", lambda w: {"name": "v2"}),
    Route("api:release", "viewer", of_release),
    Route("api:release", "admin", of_release, "delete"),
    Route("api:release-card", "viewer", of_release),
    Route("api:release-comparisons", "viewer", of_release, "post", older),
    Route("api:release-comparison", "viewer", of_comparison),
    Route("api:release-changes", "viewer", of_comparison),
]
