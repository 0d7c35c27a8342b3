"""Logs of experiments, as jsPsych and PsychoPy write them: a row for each trial, of which only some are votes."""

import re
from dataclasses import replace

from aggregation.readers.cells import BLANKS, GAP_WORDS
from aggregation.readers.chunks import translated
from aggregation.readers.formats import plain
from aggregation.readers.mapping import Mapping
from aggregation.readers.names import is_picture
from aggregation.readers.plan import Plan
from aggregation.readers.table import Table

_ANSWER = re.compile(r"(?i)response|button_pressed|key_press|.*\.(keys|response|rating|clicked_name)")
_PHASE = re.compile("task|phase|block|trialpart|testpart|trialtype|event")
_NOT_A_VOTE = re.compile("(?i)practi[cs]e|instruction|fixation|feedback|preload|fullscreen")
_SHOWN = re.compile(r"""(?is)<img\b[^>]*?\bsrc\s*=\s*["']?([^"'\s>]+)""")


def claims(table: Table) -> bool:
    return table.has("trialtype", "stimulus") or table.has("expname", "psychopyversion")


def plan(table: Table, mapping: Mapping) -> Plan:
    shown = [i for i in table.indices if any(is_picture(_picture(v)) for v in table.values(i))]
    stimulus = table.find("stimulus")
    image = stimulus if stimulus in shown or not shown else shown[0] if len(shown) == 1 else None
    if not mapping.image and image is not None:
        mapping = replace(mapping, image=table.columns[image])
    people = ("subject_id", "subject", "subj_id", "PROLIFIC_PID", "participant_id", "participant", "run_id")
    worker = table.spare("worker") if table.find("worker", "worker_id") is not None else table.find(*people)
    if not mapping.has_worker and worker is not None:
        mapping = replace(mapping, worker=table.columns[worker])
    elif not (mapping.worker or table.playing("worker")) and mapping.worker_per_file is None:
        # jsPsych saves a file for each person, and numbers its trials from 0.
        index = table.find("trial_index")
        mapping = replace(mapping, worker_per_file=index is not None and table.sample[index].count("0") == 1)
    answers = [
        name
        for i, name in enumerate(table.columns)
        if _ANSWER.fullmatch(name)
        and any(
            cell not in BLANKS | GAP_WORDS and (not shown or is_picture(_picture(image)))
            for cell, image in zip(table.sample[i], table.sample[shown[0] if shown else i], strict=True)
        )
    ]
    if not mapping.asked and len(answers) > 1:
        raise table.ask("Several columns could be the answer.", "label", answers)
    if answers and not mapping.asked:
        mapping = replace(mapping, label=answers[0])
    result = plain.plan(table, mapping)
    (slot,) = result.slots
    slot.image = translated(slot.image, _picture)
    slot.answer = translated(slot.answer, lambda cell: "" if cell in GAP_WORDS or cell == "None" else cell)
    if any(map(is_picture, slot.image(result.table.sample))):
        result.skip(slot.image, lambda image: "" if is_picture(image) else "no picture")
    for index in (i for i, name in enumerate(table.keys) if _PHASE.fullmatch(name)):
        result.skip(index, lambda cell: (found := _NOT_A_VOTE.search(cell)) and found[0].lower())
    return replace(result, layout=result.layout.replace("A table with one vote a row", "A log of trials"))


def _picture(stimulus: str) -> str:
    found = _SHOWN.findall(stimulus[:10_000])
    return found[0] if len(found) == 1 else stimulus
