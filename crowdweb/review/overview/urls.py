from django.urls import path

from crowdweb.review.overview import api, board, views

pages = [
    path("", views.home, name="home"),
    path("projects/<int:pk>/", views.project, name="project"),
    path("projects/<int:pk>/next/", views.next_synset, name="next-synset"),
    path("projects/<int:pk>/run-stale/", views.run_stale, name="run-stale"),
    path("synsets/<int:pk>/", views.synset, name="synset"),
    path("synsets/<int:pk>/choices/reword/", board.reword, name="reword"),
    path("synsets/<int:pk>/choices/add/", board.add_choice, name="add-choice"),
    path("synsets/<int:pk>/refresh/", views.refresh, name="refresh"),
    path("projects/<int:pk>/delete/", views.delete_project, name="project-delete"),
]
routes = [
    path("projects/<int:pk>/", api.DeletableProject.as_view(), name="project"),
    path("projects/<int:pk>/overview/", api.Overview.as_view(), name="overview"),
    path("projects/<int:pk>/runs/", api.RunStale.as_view(), name="run-stale"),
]
