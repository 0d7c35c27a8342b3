"""Simulated crowds whose truth is known. The same arguments and seed give the same votes.

>>> crowd = confusing(images=400, workers=20, true=0.3, look_alikes=0.3, seed=1)
>>> crowd.votes.choices
('no', 'yes')
"""

from aggregation.simulation.crowd import Simulation
from aggregation.simulation.export import mturk_rows, table_rows, truth_rows
from aggregation.simulation.learners import GROWTH, dynamic, learning_curve, simple, turncoat
from aggregation.simulation.meanings import confusing

__all__ = ["GROWTH", "Simulation", "confusing", "dynamic", "learning_curve", "simple", "turncoat"]
