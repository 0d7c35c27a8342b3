from django.urls import path

from crowdweb.synsets import api, images_api, views

pages = [
    path("projects/<int:pk>/synsets/new/", views.new, name="new-synset"),
    path("synsets/<int:pk>/settings/", views.settings, name="synset-settings"),
    path("synsets/<int:pk>/delete/", views.delete, name="synset-delete"),
    path("synsets/<int:pk>/images/", views.images, name="images"),
    path("synsets/<int:pk>/images/add/", views.add, name="add-images"),
    path("synsets/<int:pk>/images/remove/", views.remove, name="remove-images"),
    path("pictures/<int:pk>/", views.picture, {"field": "file"}, name="picture"),
    path("pictures/<int:pk>/thumbnail/", views.picture, {"field": "thumbnail"}, name="thumbnail"),
]
routes = [
    path("synsets/", api.Synsets.as_view(), name="synsets"),
    path("projects/<int:pk>/synsets/", api.NewSynset.as_view(), name="new-synset"),
    path("synsets/<int:pk>/", api.SynsetDetail.as_view(), name="synset"),
    path("synsets/<int:pk>/images/", images_api.Images.as_view(), name="images"),
    path("synsets/<int:pk>/metadata/", images_api.Metadata.as_view(), name="metadata"),
    path("pictures/<int:pk>/", images_api.PictureFile.as_view(), name="picture"),
]
