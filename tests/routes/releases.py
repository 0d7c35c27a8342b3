from crowdweb.releases import comparing
from tests import factories
from tests.releasing import freeze
from tests.routes.table import Route, of_project, of_synset


def release(world, name="v1"):
    return world.project.releases.filter(name=name).first() or freeze(world.project, name)


def of_release(world):
    return [release(world).pk]


def of_comparison(world):
    comparison = comparing.start(release(world), release(world, "v0").pk, user=None)
    factories.drain()
    return [comparison.pk]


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
    Route("release-compare", "viewer", of_release, "post", older),
    Route("release-comparison", "viewer", of_comparison),
    Route("api:labels", "viewer", of_synset),
    Route("api:labels", "viewer", of_synset, query=released_zip),
    Route("api:needs-votes", "viewer", of_synset),
    Route("api:project-labels", "viewer", of_project),
    Route("api:project-labels", "viewer", of_project, query=released_zip),
    Route("api:project-needs-votes", "viewer", of_project),
    Route("api:releases", "viewer", of_project),
    Route("api:releases", "expert", of_project, "post", lambda w: {"name": "v2"}),
    Route("api:release", "viewer", of_release),
    Route("api:release-card", "viewer", of_release),
    Route("api:release-comparisons", "viewer", of_release, "post", older),
    Route("api:release-comparison", "viewer", of_comparison),
    Route("api:release-changes", "viewer", of_comparison),
]
