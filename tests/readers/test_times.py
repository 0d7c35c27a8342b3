from datetime import UTC, datetime, timedelta, timezone

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from aggregation import InputError, read_votes
from aggregation.readers import NeedsChoice
from tests.readers.layouts import as_xlsx

MOMENT = datetime(2019, 2, 20, 19, 4, 42, tzinfo=UTC).timestamp()


@pytest.fixture
def times(file):
    def read(*values, **mapping):
        rows = "".join(f"{n:06}\tann\tcat\t{value}\n" for n, value in enumerate(values))
        return read_votes(file("image\tworker\tlabel\ttime\n" + rows), mapping=mapping).time.tolist()

    return read


@pytest.mark.parametrize(
    "text",
    [
        "Wed Feb 20 11:04:42 PST 2019",
        "Wed Feb 20 12:04:42 PDT 2019",
        "Wed Feb 20 20:04:42 CET 2019",
        "Wed Feb 20 21:04:42 CEST 2019",
        "Wed Feb 20 19:04:42 GMT 2019",
        "WED FEB 20 11:04:42 PST 2019",
        "wed feb 20 11:04:42 pst 2019",
        "2019-02-20T19:04:42Z",
        "2019-02-20 19:04:42",
        "2019-02-20 19:04:42.000 UTC",
        "2019-02-21T00:34:42+05:30",
        "2019-02-20 14:04:42 -0500",
        "2019-02-20 20:04:42+01",
        "2019/2/20 19:04:42",
        "20190220190442",
        "20190220T190442Z",
        "2/20/2019 7:04:42 PM",
        "2/20/19 19:04:42",
        "20/02/2019 19:04:42",
        "20.02.2019, 19:04:42",
        "20 Feb 2019 19:04:42",
        "20-Feb-2019 19:04:42",
        "February 20, 2019 7:04:42 pm",
        "Wed, 20 Feb 2019 20:04:42 +0100",
        "Wed Feb 20 2019 20:04:42 GMT+0100 (Central European Time)",
        "Wednesday, February 20th, 2019 at 7:04:42 p.m.",
        "Feb 20, 2019, 7:04:42\u202fPM",
        "20-Feb-19 19:04:42",
        "20-02-2019 19.04.42",
        "2019年2月20日 19:04:42",
        "2019-02-20 19:04:42,000",
        "2019-02-20_19:04:42",
        "2019-02-20T14:04:42-05:00",
        "2019-02-20T14:04:42.000-0500",
        "2019-02-20 11:04:42 -0800 PST",
        "2019/02/20 8:04:42 PM GMT+1",
        "2019-02-20 20:04:42 Europe/Paris",
        "2019-02-20T20:04:42+01:00[Europe/Paris]",
        "20/Feb/2019:20:04:42 +0100",
        "Wed Feb 20 19:04:42 +0000 2019",
        "Wed Feb 20 19:04:42 2019",
        "1550689482",
        "1550689482000",
        "43516.794930556",
        "43516,794930556",
    ],
)
def test_spellings(times, text):
    assert times(text) == [MOMENT]
    # With a gap, the column cannot be read whole.
    assert times(text, "n/a")[0] == MOMENT


def test_a_column_of_mixed_spellings(times):
    values = "2019-02-20T19:04:42.25Z", "2/20/2019 7:05:42 PM", "2019-02-20T19:04Z", "2019-02-21+05:30"
    assert [time - MOMENT for time in times(*values)] == [0.25, 60, -42, -(34 * 60 + 42)]


def test_a_workbook_date(file):
    rows = [["image", "worker", "label", "time"], ["a", "b", "c", datetime(2019, 2, 20, 19, 4, 42)]]
    assert read_votes(file(as_xlsx(Votes=rows))).time[0] == MOMENT


@settings(
    derandomize=True, database=None, deadline=None, max_examples=40, suppress_health_check=list(HealthCheck)
)
@given(
    st.lists(st.tuples(st.datetimes(datetime(1900, 1, 1), datetime(2200, 1, 1)), st.booleans()), min_size=1)
)
def test_whole_columns_agree_with_the_standard_library(times, moments):
    zones = timezone(timedelta(hours=-8), "PST"), timezone(timedelta(hours=-7), "PDT")
    aware = [moment.replace(tzinfo=zones[summer]) for moment, summer in moments]
    iso = times(*(moment.isoformat() for moment in aware))
    assert iso == pytest.approx([moment.timestamp() for moment in aware], abs=1e-5, rel=0)
    mturk = times(*(f"{moment:%a %b %d %H:%M:%S %Z %Y}" for moment in aware))
    assert mturk == [moment.replace(microsecond=0).timestamp() for moment in aware]


def test_a_zone_applies_only_to_times_without_one(times):
    values = "2019-02-20 20:04:42", "2019-02-20T19:04:42Z", "Wed Feb 20 11:04:42 PST 2019"
    assert times(*values, timezone="Europe/Paris") == [MOMENT] * 3
    assert times("Thu Feb 21 03:04:42 CST 2019", timezone="Asia/Shanghai") == [MOMENT]


def test_day_and_month_are_settled_by_the_whole_column(times):
    march = datetime(2019, 3, 2, tzinfo=UTC).timestamp()
    assert times(*["02/03/2019"] * 3000, "13/03/2019")[0] == march
    with pytest.raises(NeedsChoice, match="--day-first") as caught:
        times("02/03/2019", "04/03/2019")
    assert caught.value.field == "day_first"
    assert times("02/03/2019", day_first=True) == times("03/02/2019", day_first=False) == [march]


@pytest.mark.parametrize(
    "bad", ["2019-02-30T10:00:00Z", "2019-02-20T25:00:00Z", "soon", "March", "2019-02-20 10:00 XYZ"]
)
def test_a_bad_time_is_refused_with_its_row(times, bad):
    with pytest.raises(InputError, match=f"row 3: time holds '{bad}'"):
        times("2019-02-20T10:00:00Z", bad)


def test_both_orders_in_one_column_are_refused(times):
    with pytest.raises(InputError, match=r"row 3.*day first"):
        times("20/02/2019", "02/21/2019")


def test_counters_keep_their_order(times):
    assert times("2", "10", "40000") == [2, 10, 40000]
