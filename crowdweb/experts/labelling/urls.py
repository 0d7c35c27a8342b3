from django.urls import path

from crowdweb.experts.labelling import api, grids, views

pages = [
    path("synsets/<int:pk>/label/", views.label, name="label"),
    path("synsets/<int:pk>/label/more/", views.next_round, name="next-round"),
    path("synsets/<int:pk>/label/outcome/", views.outcome, name="round-outcome"),
    path("synsets/<int:pk>/label/confirm/", grids.confirm, name="confirm"),
    path("synsets/<int:pk>/label/again/", grids.again, name="label-again"),
    path("synsets/<int:pk>/definition/", views.definition, name="definition"),
]
routes = [
    path("synsets/<int:pk>/key-images/", api.KeyImages.as_view(), name="key-images"),
    path("synsets/<int:pk>/expert-labels/", api.ExpertLabels.as_view(), name="expert-labels"),
    path("synsets/<int:pk>/rounds/", api.Rounds.as_view(), name="rounds"),
]
