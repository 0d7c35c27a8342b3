"""Schemathesis against a real server, with real ids. SCHEMA_EXAMPLES sets how many tries each route gets."""

import os
import random
from contextlib import suppress
from unittest import SkipTest

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis.errors import Unsatisfiable
from schemathesis import GenerationMode, checks
from schemathesis.errors import FailureGroup

from tests.pixels.storing import npz
from tests.system.installation import Api, Installation
from tests.system.votes import picture_archive, vote_file

EXAMPLES = int(os.environ.get("SCHEMA_EXAMPLES", 4))
# The fuzzer can name the project "0", and then confirm its deletion with "0".
LAST = "DELETE /api/v1/projects/{id}/"
CHECKS = (
    *("not_a_server_error", "status_code_conformance", "content_type_conformance"),
    *("response_headers_conformance", "response_schema_conformance"),
)


def furnish(site, api):
    """Something of everything. Gives an id for each kind of thing in a path, and good values for fields."""
    project = api.new_project()
    (cat,) = api.load(project, vote_file(60) + "cat,,w1,yes\n")
    pictures = api.upload(project, picture_archive([f"cat/{n}.jpg" for n in range(61)]), "pictures.zip")
    api.wait(pictures)
    synset = f"synsets/{cat['id']}"
    keys = [key["image"] for key in api.all(f"{synset}/key-images/")]
    saved = api.post(f"{synset}/expert-labels/", [{"image": key, "label": "no"} for key in keys])
    run = api.post(f"{synset}/runs/", {"method": "sens-spec"})
    api.settle(project)
    audit = api.post(f"{synset}/audits/", {"run": run["run"]})
    for name in ("v1", "v2"):
        api.wait(api.post(f"projects/{project}/releases/", {"name": name}))
    new, old = api.all(f"projects/{project}/releases/")
    compared = api.post(f"releases/{new['id']}/comparisons/", {"old": old["id"]})
    api.settle(project)
    invitations = [api.post(f"projects/{project}/invitations/", {"role": "expert"}) for _ in range(2)]
    features = npz({f"cat/{n}.jpg": [n % 3, n / 7] for n in range(60)}).read()
    api.wait(api.post(f"projects/{project}/features/", files={"file": ("f.npz", features)}))
    collection = api.post(f"{synset}/collections/", {"confidence": 0.9999})
    worker = Api(api.url, api.post(f"collect/{collection['link']}/join/", {})["token"])
    release_audit = api.post(f"releases/{new['id']}/audits/", {"sample_size": 10})
    dataset = api.post(f"releases/{new['id']}/datasets/")
    api.settle(project)
    task = worker.get(f"collect/{collection['link']}/next/")["tasks"][0]["task"]
    other = site.client("expert", superuser=False)
    other.post("invitations/accept/", {"secret": invitations[0]["secret"]})
    ids = {
        "projects": project,
        "synsets": cat["id"],
        "runs": run["run"],
        "jobs": run["job"],
        "audits": audit["id"],
        "imports": pictures["import"] - 1,
        "releases": new["id"],
        "release-comparisons": compared["comparison"],
        "invitations": invitations[1]["id"],
        "members": max(member["id"] for member in api.all(f"projects/{project}/members/")),
        "users": other.get("account/")["id"],
        "collect": task,
        "collections": collection["id"],
        "participants": api.all(f"collections/{collection['id']}/participants/")[0]["id"],
        "release-audits": release_audit["id"],
        "datasets": dataset["dataset"],
        "features": api.all(f"projects/{project}/features/")[0]["id"],
        "pictures": 1,
        "tokens": api.post("tokens/", {"name": "spare"})["id"],
    }
    values = {
        "other": saved["runs"][0],
        "worker_pk": api.all(f"{synset}/workers/")[0]["id"],
        "choice_id": api.all(f"{synset}/choices/")[0]["id"],
        "image": api.all(f"audits/{audit['id']}/sample/")[0]["image"],
        "project": project,
        "run": run["run"],
        "old": old["id"],
        "release": "v1",
        "action": saved["action"],
        "label": "yes",
        "majority": "no",
        "choice": "yes",
        "method": "sens-spec",
        "cursor": 1,
        "link": collection["link"],
        "task": task,
    }
    return ids, values, worker


def with_real(value, values, chance):
    """Random values would never get past the first look-up."""
    if isinstance(value, list):
        return [with_real(item, values, chance) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        key: values[key] if key in values and chance.random() < 0.8 else item for key, item in value.items()
    }


def fuzz(operation, api, ids, values):
    """Gives the statuses that the route answered with, and what Schemathesis found."""
    statuses, faults, chance = set(), [], random.Random(0)
    chosen = checks.CHECKS.get_by_names(CHECKS)

    def attempt(case):
        kind = operation.path.split("/")[3]
        known = values | {"id": ids.get(kind)}
        if case.path_parameters and chance.random() < 0.9:
            case.path_parameters = {name: known[name] for name in case.path_parameters}
        elif kind in ("tokens", "users", "members") and case.path_parameters:
            return  # Its own could be among them.
        case.query, case.body = with_real(case.query, values, chance), with_real(case.body, values, chance)
        response = case.call(base_url=api.url, session=api.session, timeout=120)
        statuses.add(response.status_code)
        try:
            case.validate_response(response, checks=chosen)
        except FailureGroup as found:
            faults.append(f"{operation.label}: {found.message}")

    for mode in GenerationMode:
        configure = settings(
            max_examples=EXAMPLES,
            phases=[Phase.generate],
            database=None,
            deadline=None,
            suppress_health_check=list(HealthCheck),
        )
        with suppress(Unsatisfiable, SkipTest):  # A route that takes nothing can be given nothing wrong.
            seed(1)(configure(given(operation.as_strategy(generation_mode=mode))(attempt)))()
    return statuses, faults[:1]


@pytest.mark.postgres
def test_no_server_error_and_no_breach_of_the_schema(tmp_path, request):
    environment = request.getfixturevalue("postgres").migrated() if os.environ.get("DATABASE_URL") else {}
    with Installation(tmp_path, **environment) as site:
        server, api = site.serve(), site.client()
        ids, values, worker = furnish(site, api)
        config = schemathesis.Config.from_dict({"generation": {"with-security-parameters": False}})
        schema = schemathesis.openapi.from_dict(api.get("schema/", format="json"), config=config)
        checks.load_all_checks()

        def harm(operation):
            undoes = operation.path.endswith(("imports/{id}/undo/", "collections/{id}/link/"))
            return operation.label == LAST, undoes, operation.method == "delete", operation.method != "get"

        operations = sorted((result.ok() for result in schema.get_all_operations()), key=harm)
        assert operations[-1].label == LAST
        outcomes = {}
        for operation in operations:
            if operation.label == LAST:
                api.settle(ids["projects"])
            client = worker if "/collect/" in operation.path else api
            outcomes[operation.label] = fuzz(operation, client, ids, values)
        assert not [fault for _, faults in outcomes.values() for fault in faults]
        never_served = [label for label, (statuses, _) in outcomes.items() if min(statuses) >= 400]
        assert len(never_served) < len(operations) / 5, never_served
        assert '"error"' not in server.output
