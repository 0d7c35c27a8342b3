"""What columns are called, and how their names are compared."""

import re
import unicodedata
import zlib
from functools import lru_cache

_NOT_ALPHANUMERIC = re.compile(r"[\W_]+")
_PICTURE_FILE = re.compile(r"\.(jpe?g|png|gif|bmp|tiff?|webp|avif|svg)($|[?#])|^data:image/", re.IGNORECASE)

is_email = re.compile(r"[^@\s/]+@[^@\s/]+\.(?!jpe?g|png|gif|webp)[a-z]+", re.IGNORECASE).fullmatch
is_time = re.compile(r"\d{1,4}[/.-]\d\d?[/.-]\d{1,4}([ ,T]+\d\d?:\d\d[^_/]*)?").fullmatch
is_question = re.compile(
    r"(?i)[?？]|^(q|question|item|stimulus)([\W_]*\d|[\W_]\w$)|\b(image|photo|picture)\W*\d"
).search


@lru_cache(maxsize=4096)
def _key(name: str) -> str:
    return _NOT_ALPHANUMERIC.sub("", unicodedata.normalize("NFKC", name).casefold())


def key(name: str) -> str:
    """The spelling under which names are compared: WorkerId, worker_id and "Worker ID" are one."""
    return _key(name[:300])


def _tiers(*tiers: str) -> tuple[tuple[str, ...], ...]:
    return tuple(tuple(tier.split()) for tier in tiers)


#: Role → its columns' keys. A name from a later tier counts only where no earlier one is present.
ROLES = {
    "image": _tiers(
        "image item task imageurl url",
        "imageid itemid taskid img imgid imgurl imagename imagepath imagefile imagekey filename file photo "
        "photoid picture pictureurl path",
        "question questionid object objectid instance instanceid example exampleid sample sampleid unit unitid "
        "stimulus subject subjectid subjectids document docid origid case caseid slide slideid scan scanid",
    ),
    "worker": _tiers(
        "worker workerid annotator",
        "annotatorid rater raterid labeler labelerid labeller labellerid coder coderid turker turkerid "
        "performer performerid judge judgeid voter voterid workername annotatorname amtworkerids "
        "reader readerid grader graderid",
        "user userid username contributor contributorid participant participantid reviewer reviewerid "
        "observer observerid assessor assessorid prolificpid radiologist radiologistid pathologist pathologistid",
    ),
    "label": _tiers(
        "label vote answer",
        "response choice annotation judgment judgement rating chosenlabel workerlabel workeranswer",
        "class category output result decision value",
        "grade diagnosis",
    ),
    "synset_column": _tiers("synset wnid", "synsetid synsetname"),
    "time": _tiers("time timestamp", "submittime submittedat submitted datetime createdat votedat date"),
    "assignment": _tiers("assignment assignmentid"),
    "slot": _tiers("slot"),
    "status": _tiers("status assignmentstatus"),
    "seconds": _tiers("seconds worktimeinseconds worktime duration leadtime"),
    "picture": _tiers("picture pictureurl imageurl imgurl url"),
    "truth": _tiers("truth groundtruth gold goldlabel truelabel", "goldanswer correctanswer correctlabel gt"),
    "definition": _tiers("definition gloss description"),
}

#: The keys of columns that may say what a question was about.
CONCEPT = re.compile(
    "(category|class|word|query|keyword|concept|object|term|target|noun|tag|attribute|attr)(name)?"
)

#: The column for the outer keys of a JSON object of objects, which has no name of its own.
OUTER_KEY = "column 1"

#: Slots that have only a name are numbered from here.
NAMED_SLOTS = 10_000

#: Key → the first role that it can play.
ROLE_OF = {name: role for role, tiers in reversed(ROLES.items()) for tier in tiers for name in tier}

_PLATFORM = re.compile(r"(input|answer|output|golden|assignment)\s*[.:]|_(unit|worker)_id", re.IGNORECASE)
_OTHERS = {
    "hitid",
    "hittypeid",
    "annotations",
    "classificationid",
    "name",
    "words",
    "responseid",
    "respondentid",
    "collectorid",
}


def is_known(name: str) -> bool:
    """Whether a cell reads like a column's name, which is how the header is told from a title."""
    name = name.strip()
    return len(name) < 300 and (key(name) in ROLE_OF or key(name) in _OTHERS or bool(_PLATFORM.match(name)))


def role_of(name: str) -> str | None:
    return ROLE_OF.get(key(name))


def is_picture(text: str) -> bool:
    """Whether it is the name or the address of a picture's file."""
    return bool(_PICTURE_FILE.search(text))


def is_address(text: str) -> bool:
    return is_picture(text) or text.startswith(("http://", "https://", "s3://", "gs://"))


def names_image(name: str) -> bool:
    """Whether a column or a JSON key is named after one image: cat.jpg, or "Image 7"."""
    return is_picture(name) or bool(re.match(r"(image|img|photo|picture)[\W_]*[0-9]", name, re.IGNORECASE))


def numbered(name: str) -> tuple[str, int] | None:
    """("image_N_url", 12) for "image_12_url", by the last number in the name."""
    match = re.fullmatch(r"(.*?)(?<![0-9])([0-9]{1,9})([^0-9]*)", name[:300], re.DOTALL)
    return (f"{match[1]}N{match[3]}", int(match[2])) if match else None


def stem(name: str) -> str:
    """The name with N for its last number, if it has one."""
    return found[0] if (found := numbered(name)) else name


def slot_number(name: str) -> int:
    """For a slot that has only a name: the same in any file, and above any numbered slot's."""
    return NAMED_SLOTS + zlib.crc32(key(name).encode()) % 20_000
