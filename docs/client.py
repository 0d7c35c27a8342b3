"""Upload votes, answer the key images, and print the final labels as CSV. Needs `requests`.

    python client.py URL TOKEN votes.csv answers.csv

answers.csv (image,label) stands in for the expert.
"""

import csv
import sys
import time
from pathlib import Path
from typing import Any

import requests

url, token, votes, answers = sys.argv[1:]
session = requests.Session()
session.headers["Authorization"] = f"Bearer {token}"


def call(method: str, path: str, **options: Any) -> requests.Response:
    response = session.request(
        method, path if "://" in path else f"{url.rstrip('/')}/api/v1/{path}", **options
    )
    if not response.ok:
        sys.exit(response.json()["detail"])
    return response


def results(path: str | None) -> list[Any]:
    found = []
    while path:
        page = call("GET", path).json()
        found, path = found + page["results"], page["next"]
    return found


def wait(accepted: requests.Response) -> None:
    while (job := call("GET", f"jobs/{accepted.json()['job']}/").json())["status"] != "done":
        if job["status"] == "failed":
            sys.exit(job["error"])
        time.sleep(0.5)


project = call("POST", "projects/", json={"name": "From a script"}).json()["id"]
with Path(votes).open("rb") as file:
    wait(call("POST", f"projects/{project}/imports/", files={"file": file}))
with Path(answers).open(newline="") as table:
    known = {row["image"]: row["label"] for row in csv.DictReader(table)}

for synset in results(f"synsets/?project={project}"):
    here = f"synsets/{synset['id']}"
    keys = [row["image"] for row in results(f"{here}/key-images/")]
    call("POST", f"{here}/expert-labels/", json=[{"image": key, "label": known[key]} for key in keys])
    wait(call("POST", f"{here}/runs/", json={"method": "auto"}))

print(call("GET", f"projects/{project}/labels/?format=csv").text, end="")
