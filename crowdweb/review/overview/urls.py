from django.urls import path

from crowdweb.review.overview import api, board, views
from crowdweb.synsets.editing import image_views, images_api, synset_views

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
    path("projects/<int:pk>/synsets/new/", synset_views.new, name="new-synset"),
    path("synsets/<int:pk>/settings/", synset_views.settings, name="synset-settings"),
    path("synsets/<int:pk>/delete/", synset_views.delete, name="synset-delete"),
    path("synsets/<int:pk>/images/", image_views.images, name="images"),
    path("synsets/<int:pk>/images/add/", image_views.add, name="add-images"),
    path("synsets/<int:pk>/images/remove/", image_views.remove, name="remove-images"),
]
routes = [
    path("projects/<int:pk>/synsets/", api.NewSynset.as_view(), name="new-synset"),
    path("synsets/<int:pk>/", api.DeletableSynset.as_view(), name="synset"),
    path("synsets/<int:pk>/images/", images_api.Images.as_view(), name="images"),
    path("synsets/<int:pk>/metadata/", images_api.Metadata.as_view(), name="metadata"),
    path("pictures/<int:pk>/", images_api.DeletablePicture.as_view(), name="picture"),
    path("projects/<int:pk>/", api.DeletableProject.as_view(), name="project"),
    path("projects/<int:pk>/overview/", api.Overview.as_view(), name="overview"),
    path("projects/<int:pk>/runs/", api.RunStale.as_view(), name="run-stale"),
]
