"""What a method is: a name, a sentence, its parameters, and a function from votes to a `Fit`."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from aggregation.errors import InputError
from aggregation.methods.confusions import Confusions
from aggregation.votes import Bools, Floats, Ints


@dataclass
class Fit:
    """A method's findings. `aggregate` turns them into labels and applies the rules that all share."""

    #: Images × choices; each row sums to 1.
    probabilities: Floats
    #: How much each vote counted for its own choice.
    weights: Floats
    #: One number for each worker. "weight" is required. Others that pages know: "accuracy", "sensitivity"
    #: and "specificity".
    workers: dict[str, Floats]
    iterations: int = 1
    converged: bool = True
    notes: list[str] = field(default_factory=list)
    findings: dict[str, Any] = field(default_factory=dict)
    #: How much an expert's label on each image would teach the method, if it can say.
    expected_gain: Floats | None = None
    confusions: Confusions | None = None
    #: The images that have a label, for a method that can label some with no vote.
    labelled: Bools | None = None
    #: See `Result.votes_label`.
    votes_label: Ints | None = None


@dataclass(frozen=True)
class Parameter:
    """One setting of a method. Forms, flags and the API are built from these."""

    name: str
    kind: type[int] | type[float] | type[bool]
    default: Any
    help: str
    minimum: float = 0
    maximum: float = 1e9
    #: Words accepted in place of a number, such as "auto".
    words: tuple[str, ...] = ()

    def clean(self, value: object) -> Any:
        """The value in its own type, from that type or from text."""
        text = str(value).strip().lower()
        if text in self.words:
            return text
        if self.kind is bool:
            if text in ("true", "false"):
                return text == "true"
            raise InputError(f"{self.name} must be true or false, not {value!r}.")
        try:
            number = float(text)
        except ValueError:
            number = math.nan
        if self.minimum <= number <= self.maximum and (self.kind is float or number.is_integer()):
            return self.kind(number)
        what = "a whole number" if self.kind is int else "a number"
        words = "".join(f' or "{word}"' for word in self.words)
        raise InputError(
            f"{self.name} must be {what} from {self.minimum:,.10g} to {self.maximum:,.10g}{words}, "
            f"not {value!r}."
        )


THRESHOLD = Parameter(
    "threshold", float, 0.5, "With two choices, say yes where its probability is above this.", maximum=1
)


def most_rounds(default: int = 100) -> Parameter:
    return Parameter("max_iter", int, default, "The most rounds to run.", minimum=1, maximum=100_000)


def tolerance(default: float) -> Parameter:
    return Parameter("tol", float, default, "Stop once a round changes less than this.", maximum=1)


@dataclass(frozen=True)
class Method:
    name: str
    #: One sentence on when to use it.
    summary: str
    #: Called as `fit(inputs, **parameters)`, with at least two choices.
    fit: Callable[..., Fit]
    #: Besides `THRESHOLD`, which every method has and `aggregate` applies.
    parameters: tuple[Parameter, ...] = ()
    #: Whether it refuses more than two choices.
    binary: bool = False
    #: Whether images keep their expert labels. Only the majority baseline says no.
    uses_expert: bool = True
    #: Whether it reads features and predictions. Any other method sees only the images that have a vote.
    uses_features: bool = False
    #: What the user should know of its result when most images have one vote.
    without_overlap: str = (
        "This method learns from votes that nothing checks, so it is too sure, and may do worse than the raw "
        "votes; auto is made for this."
    )

    @property
    def all_parameters(self) -> tuple[Parameter, ...]:
        return (*self.parameters, THRESHOLD)

    def clean(self, given: dict[str, Any], choices: int) -> dict[str, Any]:
        """Every parameter, checked and with defaults filled in, for a synset with so many choices."""
        if self.binary and choices > 2:
            raise InputError(
                f"{self.name} takes two choices, and these votes have {choices}. Use auto or sens-spec."
            )
        known = {parameter.name: parameter for parameter in self.all_parameters}
        if unknown := sorted(given.keys() - known.keys()):
            raise InputError(f"{self.name} has no parameter {unknown[0]!r}. It takes: {', '.join(known)}.")
        values = {
            name: parameter.default if given.get(name) is None else parameter.clean(given[name])
            for name, parameter in known.items()
        }
        if choices > 2 and values["threshold"] != THRESHOLD.default:
            raise InputError(f"A threshold needs two choices, and these votes have {choices}.")
        return values
