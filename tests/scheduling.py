"""Which tests run on PostgreSQL, in what order tests run, in how many processes, and which share one."""

import gc
from fnmatch import fnmatch

import pytest

#: The longest tests are here. They go first, so that no process is left alone with one at the end.
SLOW = ("install", "system", "browser")
#: Every route once, and the files whose subject rests on locks, COPY, raw SQL or how text compares.
ON_POSTGRES = (
    "routes/*",
    "web/test_collecting_raters.py",
    "web/test_collecting_workers.py",
    "web/test_datasets.py",
    "web/test_imports.py",
    "web/test_image_sets.py",
    "web/test_imports_repeats.py",
    "web/test_jobs*",
    "web/test_letter_case.py",
    "web/test_pages_agree.py",
    "web/test_projects_members.py",
    "web/test_pruning.py",
    "web/test_review_claims.py",
    "web/test_safety.py",
    "web/test_synsets*",
    "web/test_votes*",
)
#: Long tests in those files, whose queries the other tests make too.
NOT_ON_POSTGRES = (
    "test_in_any_order_each_synset_gets_its_own_pictures_and_features",
    "test_methods_that_no_table_lists_are_refused",
    "test_no_route_shows_another_synsets_picture",
    "test_real_data_sets_with_a_few_keys_in_common",
)


@pytest.hookimpl(wrapper=True)
def pytest_xdist_auto_num_workers():
    """One more than there are cores, since a test of a server or a browser often waits."""
    return (yield) + 1


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(items):
    for item in items:
        folder = item.path.parent.name
        if folder == "system":
            item.add_marker("system")
        listed = any(fnmatch(f"{folder}/{item.path.name}", files) for files in ON_POSTGRES)
        if (listed and item.originalname not in NOT_ON_POSTGRES) or (folder == "web" and _commits(item)):
            item.add_marker("postgres")
        if folder == "system" and ("postgres" in item.fixturenames or "PostgreSQL" in item.name):
            item.add_marker("postgres_only")
        if folder not in SLOW or _shares_a_fixture(item):
            item.add_marker(pytest.mark.xdist_group(item.module.__name__))
    yield
    items.sort(key=lambda item: item.path.parent.name not in SLOW)
    # Or every full collection of garbage walks all that the tests imported.
    gc.freeze()
    gc.set_threshold(20_000)


def _commits(item):
    """Only such a test can set two connections against each other."""
    marker = item.get_closest_marker("django_db")
    return "transactional_db" in item.fixturenames or bool(marker and marker.kwargs.get("transaction"))


def _shares_a_fixture(item):
    """With the other tests of its file."""
    return any(found[-1].scope == "module" for found in item._fixtureinfo.name2fixturedefs.values())
