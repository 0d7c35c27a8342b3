from crowdweb.imports import preview, uploads
from tests.factories import to_csv
from tests.routes.table import Route, of_project
from tests.web.importing import file

VOTES = to_csv([("1.jpg", "w1", "yes")])


def of_import(world):
    return [world.source.pk]


def of_draft(world):
    draft = uploads.receive(world.project, [file(VOTES)], {}, user=world.admin, kind="votes")
    preview.refresh(draft)
    return [draft.pk]


def a_file(world):
    return {"file": file(VOTES)}


ROUTES = [
    Route("imports", "viewer", of_project),
    Route("upload", "admin", of_project),
    Route("upload", "admin", of_project, "post", a_file),
    Route("import", "viewer", of_import),
    Route("import-preview", "admin", of_draft),
    Route("import-preview", "admin", of_draft, "post", lambda w: {"import": ""}),
    Route("import-discard", "admin", of_draft, "post"),
    Route("import-skipped", "viewer", of_import),
    Route("import-undo", "admin", of_import, "post"),
    Route("api:imports", "viewer", of_project),
    Route("api:imports", "admin", of_project, "post", a_file, multipart=True),
    Route("api:import-preview", "admin", of_project, "post", a_file, multipart=True),
    Route(
        "api:new-votes",
        "admin",
        of_project,
        "post",
        lambda w: [{"synset": "cat", "image": "1.jpg", "worker": "w1", "label": "yes"}],
    ),
    Route("api:import", "viewer", of_import),
    Route("api:import-skipped", "viewer", of_import),
    Route("api:import-undo", "admin", of_import, "post"),
]
