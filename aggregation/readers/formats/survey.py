"""Qualtrics and SurveyMonkey: a row for each response, under two or three rows of headers."""

import re
from collections.abc import Iterator
from dataclasses import replace

from aggregation.readers.formats import wide
from aggregation.readers.mapping import Mapping
from aggregation.readers.names import is_picture, key
from aggregation.readers.plan import Plan
from aggregation.readers.questions import BETWEEN
from aggregation.readers.table import Record, Table

_OWN = re.compile(
    "(start|end|recorded)date|status|ipaddress|progress|duration.*|finished|respon(se|dent)(id|set)|collectorid"
    "|(recipient)?(firstname|lastname|email(address)?)|external.*|location.*|distributionchannel|userlanguage"
    "|customdata.*"
)
#: In Qualtrics' third row: an answer, and not a text, an order or a timing beside it.
_QUESTION = re.compile(r'QID(?!.*(_TEXT|_DO|_CLICK|_SUBMIT|_COUNT)")')
#: Qualtrics' previews, tests and spam, as text and as numbers.
_NOT_REAL = re.compile("(?i).*(preview|test|spam).*|1|2|8|9|12|17")


def claims(table: Table) -> bool:
    is_marked = any('"ImportId"' in cell for cell in table.sample[0][:2])
    return is_marked or table.has("responseid", "startdate") or table.has("respondentid", "collectorid")


def plan(table: Table, mapping: Mapping) -> Plan:
    response, status = table.find("ResponseId", "Respondent ID"), table.find("Status")
    top = [[table.sample[i][n] for i in table.indices] for n in range(min(2, len(table.sample)))]
    marks = next((row for row in top if '"ImportId"' in row[0]), None)
    has_wording = top[0] is not marks and (marks or key(top[0][response or 0]) in ("", "responseid"))
    below = table.sample.numbers[top.index(marks) if marks else 0] if marks or has_wording else 0
    asked, title = {}, ""
    for i, name in enumerate(table.columns):
        words, title = top[0][i] if has_wording else "", name if table.keys[i] else title
        if not _QUESTION.search(marks[i]) if marks else _OWN.fullmatch(key(title)):
            continue
        if "collectorid" in table.keys and mapping.tags and set(table.sample[i][1:]) <= {"", words}:
            asked[name] = title  # A column for each box, which holds its own name where it is ticked.
        elif "collectorid" in table.keys:
            asked[name] = name if key(words) in ("", "response") else f"{title} [{words}]"
        elif marks and "choiceId" in marks[i]:  # A column for each choice.
            asked[name] = "{} [{}]".format(words.rpartition(" - ")[0], name.rpartition("_")[0])
        else:
            asked[name] = f"{words} [{next(filter(is_picture, words.split()), name)}]"
    ids = [i for i in table.playing("worker") if all(table.sample[i][2:])]
    time = table.find("EndDate", "RecordedDate", "StartDate")
    worker = ids[0] if ids else response
    own = table.resolve(mapping, worker=worker, time=time, synset_column=None, seconds=None)
    kept = [name for name in (own.worker, own.time, own.synset_column, own.seconds) if name]
    if zone := marks and re.search(r'"timeZone": ?"(\w+/[\w/]+)"', "".join(marks)):
        own = replace(own, timezone=own.timezone or zone[1])

    def responses(number: int, row: Record) -> Iterator[Record]:
        record = {name: row[name] for name in kept}
        if status is not None:
            record["Status"] = "rejected" if _NOT_REAL.fullmatch(row[table.columns[status]].strip()) else ""
        for name in (name for name in asked if name not in kept and row[name].strip()):
            record[asked[name]] = BETWEEN.join(filter(None, [record.get(asked[name]), row[name]]))
        if number > below:
            yield record

    own = replace(own, layout="row-per-worker", status=mapping.status or None)
    flat = table.reshaped(responses)
    return wide.plan(flat, flat.resolve(own, status=flat.find("Status")))
