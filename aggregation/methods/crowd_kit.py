"""Baselines that papers compare with, run by crowd-kit at its defaults. It is imported only when one runs."""

import warnings
from functools import partial
from importlib import import_module
from importlib.util import find_spec

import numpy as np

from aggregation.errors import InputError
from aggregation.evidence import Inputs
from aggregation.methods import majority
from aggregation.methods.base import Fit, Method
from aggregation.methods.weighted import tally
from aggregation.numerics import normalised, softmax


def installed() -> bool:
    return find_spec("crowdkit") is not None


def fit(model_name: str, inputs: Inputs) -> Fit:
    votes = inputs.votes
    if len(np.unique(votes.choice)) == 1:
        return majority.fit(inputs)
    frame = import_module("pandas").DataFrame(
        {"task": votes.image, "worker": votes.worker, "label": votes.choice}
    )
    model = getattr(import_module("crowdkit.aggregation"), model_name)()
    try:
        with warnings.catch_warnings(action="ignore"):
            model.fit(frame.astype(np.int64))
    except (ArithmeticError, LookupError, ValueError) as error:
        raise InputError(
            f"crowd-kit's {model_name} failed on these votes ({error!r}). It needs workers who share many images."
        ) from error
    weight = np.ones(len(votes.workers))
    if hasattr(model, "skills_"):
        # Its own prediction is this weighted vote, but fails with recent scikit-learn. M-MSR's skills are log-odds.
        weight = model.skills_.sort_index().to_numpy(dtype=float)
        scores = tally(votes, weight[votes.worker])
        probabilities = softmax(scores) if model_name == "MMSR" else normalised(scores + 1e-12)
    elif hasattr(model, "probas_"):
        found = model.probas_.sort_index().reindex(columns=range(len(votes.choices)), fill_value=0)
        probabilities = found.to_numpy(dtype=float, copy=True)
    else:
        probabilities = np.eye(len(votes.choices))[model.labels_.sort_index().to_numpy(dtype=np.intp)]
    if not np.isfinite(probabilities).all() or not np.isfinite(weight).all():
        raise InputError(f"crowd-kit's {model_name} found no answer. It needs workers who share many images.")
    return Fit(probabilities, weight[votes.worker], {"weight": weight})


def _method(name: str, model_name: str, summary: str, binary: bool = False) -> Method:
    return Method(name, f"A baseline from crowd-kit: {summary}", partial(fit, model_name), binary=binary)


METHODS = {
    method.name: method
    for method in (
        _method("mace", "MACE", "each worker either knows the answer or spams (MACE). Slow."),
        _method(
            "m-msr", "MMSR", "skills from how often pairs of workers agree (M-MSR). Slow with many workers."
        ),
        _method("kos", "KOS", "messages between images and workers (KOS). It gives no probabilities.", True),
        _method("wawa", "Wawa", "each worker's weight is their agreement with the majority (Wawa)."),
        _method("zero-based-skill", "ZeroBasedSkill", "as wawa, repeated in small steps (Zero-Based Skill)."),
    )
}
