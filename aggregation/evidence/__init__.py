"""What is known of images besides their votes: features, predictions, the choices' names and the expert's labels."""

from aggregation.evidence.arguments import NOT_LABELS, code_expert, gather
from aggregation.evidence.choice_names import read_choices
from aggregation.evidence.features import by_model, is_features, read_features, write_features
from aggregation.evidence.inputs import Inputs, Rows, make_certain
from aggregation.evidence.names import have_meaning, name_scores, phrase_cache, phrase_scores, phrases_for
from aggregation.evidence.predictions import read_predictions
from aggregation.evidence.vectors import Vectors
