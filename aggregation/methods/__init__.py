"""From votes to labels. `registry` lists the methods, `engine` runs one, and `result` is what it gives."""

from aggregation.methods.base import THRESHOLD, Method, Parameter
from aggregation.methods.confusions import Confusions, Workers
from aggregation.methods.engine import run_method
from aggregation.methods.registry import DEFAULT, METHODS, get, offered
from aggregation.methods.result import TIE, Result, decide, label_columns
from aggregation.methods.tag_results import TagResults
