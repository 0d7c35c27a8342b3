"""A table that no platform has signed is read by its columns' names and shapes. This checks that reading for sense."""

import re
from collections.abc import Callable, Iterable

from aggregation.readers.contract import ask
from aggregation.readers.items import distinct
from aggregation.readers.mapping import LAYOUTS, Mapping
from aggregation.readers.names import ROLE_OF, is_address, is_email, is_question, is_time, key, names_image
from aggregation.readers.plan import SKIP, Plan, constant, optional

_PLACE = re.compile(
    "(b?box|region|roi|rect)?([xy](min|max|[012]|cent(er|re)|tl|br)?|(min|max|c|cent(er|re))[xy]|left|top|right|bottom)"
    "|b?box(es)?|boundingbox|polygon|geometry|segmentation|coordinates|coords"
)
_SIZE = re.compile("(b?box|region|roi|rect)?(w|h|width|height)")
_ANSWER = re.compile(r"(?i)(answer|output|result)\s*[.:]")


def mostly(test: Callable[[str], object], values: Iterable[str]) -> bool:
    different = [value for value in set(values) if value and not value.startswith(SKIP)]
    return sum(bool(test(value)) for value in different) > len(different) / 2


def check(plan: Plan, given: Mapping) -> None:
    """Ask where the reading makes no sense. What the user has stated is not questioned."""
    table, mapping, slots = plan.table, plan.mapping, plan.slots[:50]
    worker = optional(table, mapping.worker) or constant("")
    images, workers, answers = (
        [cell for get in getters for cell in get(table.sample)[:200]]
        for getters in zip(*((slot.image, slot.worker or worker, slot.answer) for slot in slots), strict=True)
    )
    doubts = {
        "image": "The images would be named like times or e-mail addresses."
        * (mostly(is_email, images) or (mostly(is_time, images) and str(mapping.image).lower() != "image")),
        "worker": "The workers would be named like pictures or questions."
        * (mostly(names_image, workers) or mostly(is_question, workers)),
        "label": "The answers would be addresses or files."
        * (mostly(is_address, answers) and not given.question),
    }
    if slots[0].worker:
        if (doubt := max(doubts.values())) and not (
            given.layout or given.format or given.image or given.worker
        ):
            raise ask(table.name, doubt, "layout", LAYOUTS[::-1])
        return
    named = [
        table.lookup(name) for name in (*mapping.image_columns, mapping.worker, mapping.synset_column) if name
    ]
    keys = [index for index in named if index is not None]
    others = (mapping.label, mapping.time, mapping.status, mapping.assignment, mapping.seconds, mapping.truth)
    spare = [i for i, name in enumerate(table.columns) if i not in keys and name not in others]
    pairs = distinct(table, keys)
    # With no column that tells the repeats apart, they are what they seem.
    if len(table.sample) > 2 * pairs and (
        finer := [i for i in spare if distinct(table, [*keys, i]) > 1.5 * pairs]
    ):
        field = "worker" if len(set(workers)) == 1 < len(set(images)) and mapping.worker else "image"
        if not (given.image or getattr(given, field)):
            finer.sort(key=lambda index: not mostly(is_address, table.values(index)))
            candidates = [*(table.columns[index] for index in finer), getattr(mapping, field)]
            one = (
                f"There would be one {field} in all, and most"
                if len(set(images)) == 1 or field == "worker"
                else "Most"
            )
            raise ask(table.name, f"{one} votes would be dropped as repeats.", field, candidates)
    if not given.image:
        _check_repeats(plan, keys, spare)
    for field, doubt in doubts.items():
        if doubt and not getattr(given, field):
            raise ask(table.name, doubt, field, table.columns)


def check_boxes(plan: Plan, given: Mapping) -> None:
    """For any format: answers about several regions of a picture are neither repeats nor votes on the picture."""
    table, mapping = plan.table, plan.mapping
    own = {
        i: key(re.split("[.:]", name)[-1]) for i, name in enumerate(table.columns) if not _ANSWER.match(name)
    }
    if given.image or not mapping.image or not any(map(_PLACE.fullmatch, own.values())):
        return
    asked = {table.lookup(name) for name in (mapping.label, mapping.question) if name}
    box = [
        i for i, name in own.items() if (_PLACE.fullmatch(name) or _SIZE.fullmatch(name)) and i not in asked
    ]
    image, worker = (
        [table.columns.index(name) for name in names if name in table.columns]
        for names in ((*mapping.image_columns, mapping.synset_column), (mapping.worker,))
    )
    boxes, drawn = distinct(table, image + box), distinct(table, image + worker + box)
    # Where each worker drew one box of their own on a picture, its label is a vote on that picture.
    if drawn > distinct(table, image + worker) or distinct(table, image) < boxes < 0.75 * drawn:
        names = [table.columns[index] for index in box]
        raise ask(
            table.name,
            f"The rows are boxes or points ({', '.join(names)}), and an image has several. Boxes that workers drew are "
            "not merged. Each box can be an image of its own, or else only a worker's last answer on an image counts.",
            "image",
            [
                [*mapping.image_columns, *names],
                list(mapping.image_columns) if len(mapping.image_columns) > 1 else mapping.image,
            ],
        )


def _check_repeats(plan: Plan, keys: list[int], spare: list[int]) -> None:
    """A worker's different answers on one image are no change of mind if a column says what each was about."""
    table, mapping = plan.table, plan.mapping
    answers = plan.slots[0].answer(table.sample)

    def conflicts(columns: list[int]) -> int:
        rows = zip(answers, *(table.sample[index] for index in columns), strict=True)
        votes = {row for row in rows if row[0] and not row[0].startswith(SKIP)}
        return len(votes) - len({vote[1:] for vote in votes})

    lost, pairs = conflicts(keys), distinct(table, keys)
    if lost < max(2, pairs / 50):
        return
    image = [table.columns.index(name) for name in mapping.image_columns]
    is_unexplained = lost > pairs / 4 and not (mapping.time or mapping.assignment)
    finer = [
        table.columns[index]
        for index in spare
        if table.columns[index] != mapping.synset_column
        and ROLE_OF.get(table.keys[index]) not in ("label", "slot")
        and not conflicts([*keys, index])
        # A part of the image, such as a frame's number, is the same for all its workers.
        and (is_unexplained or distinct(table, [*image, index]) < 0.75 * distinct(table, [*keys, index]))
    ]
    if finer:
        problem = (
            f"{finer[0]} tells a worker's answers on one image apart. As repeats, only the last would count."
        )
        raise ask(table.name, problem, "image", [*([mapping.image, name] for name in finer), mapping.image])
