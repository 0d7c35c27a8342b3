from django.urls import path

from crowdweb.votes import api, views

pages = [
    path("synsets/<int:pk>/choices/", views.edit_choices, name="choices"),
    path("synsets/<int:pk>/choices/<int:choice_id>/split/", views.split_choice, name="split-choice"),
]
#: A project's votes share their route with the feed, which `imports` adds to `api.ProjectVotes`.
routes = [
    path("synsets/<int:pk>/votes/", api.SynsetVotes.as_view(), name="synset-votes"),
    path("synsets/<int:pk>/choices/", api.Choices.as_view(), name="choices"),
    path("synsets/<int:pk>/choices/<int:choice_id>/split/", api.SplitChoice.as_view(), name="split-choice"),
]
