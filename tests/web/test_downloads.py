import csv
import io
from urllib.parse import quote

import pytest
from django.urls import reverse
from hypothesis import given, settings
from hypothesis import strategies as st

from crowdweb.core import downloads


@pytest.mark.parametrize(
    "text", ["=1+1", "+A1", "-1+2", "@SUM(A1)", "\tx", "\rx", "  =1", "\n=1", "＝1", "-"]
)
def test_text_that_a_spreadsheet_would_run_is_escaped(text):
    assert downloads.escape_all(["cat", text]) == ["cat", f"'{text}"]


@pytest.mark.parametrize("text", ["-1", "+1", "-0.5", "-1e-06", "a=b", "cat", ""])
def test_numbers_and_plain_text_stay(text):
    assert downloads.escape_all([text, "=1"]) == [text, "'=1"]


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(*[st.text('a-1=,"\r\n é')] * 2)))
def test_fast_lines_are_what_the_csv_module_writes(rows):
    expected = io.StringIO()
    csv.writer(expected).writerows(map(downloads.escape_row, rows))
    columns = [downloads.cells([row[i] for row in rows]) for i in (0, 1)]
    assert downloads.csv_lines(*columns) == expected.getvalue().encode()


@pytest.mark.parametrize(
    ("name", "header"),
    [
        ("Cats v1.0", 'filename="cats-v1.0.csv"'),
        ('../a"\r\nSet-Cookie: b', 'filename="a-set-cookie-b.csv"'),
        ("--", 'filename="crowdweb.csv"'),
        ("猫\u202e", "filename*=utf-8''%E7%8C%AB.csv"),
    ],
)
def test_a_download_has_a_plain_name(name, header):
    assert downloads.download([], name, "csv")["Content-Disposition"] == f"attachment; {header}"


def test_a_signed_out_browser_is_asked_to_sign_in_and_a_program_gets_its_401(client, project):
    address = f"{reverse('api:project-labels', args=[project.pk])}?format=csv"
    browser = {"Accept": "text/html,application/xhtml+xml,*/*;q=0.8"}
    assert client.get(address, headers=browser).url == f"{reverse('sign-in')}?next={quote(address)}"
    for headers in ({}, {"Accept": "*/*"}, browser | {"Authorization": "Bearer revoked"}):
        refused = client.get(address, headers=headers)
        assert (refused.status_code, list(refused.json())) == (401, ["detail"])


@pytest.mark.parametrize("route", ["labels/?format=csv", "labels/?format=jsonl", "votes/?format=csv"])
def test_a_download_of_text_states_its_length(synset, viewer, api, route):
    answer = api(viewer).get(f"/api/v1/synsets/{synset.pk}/{route}")
    assert int(answer["Content-Length"]) == len(answer.getvalue()) > 0
