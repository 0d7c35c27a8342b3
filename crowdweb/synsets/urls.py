from django.urls import path

from crowdweb.synsets import api, views

pages = [
    path("pictures/<int:pk>/", views.picture, {"field": "file"}, name="picture"),
    path("pictures/<int:pk>/thumbnail/", views.picture, {"field": "thumbnail"}, name="thumbnail"),
]
routes = [
    path("pictures/<int:pk>/", api.PictureFile.as_view(), name="picture"),
    path("synsets/", api.Synsets.as_view(), name="synsets"),
    path("synsets/<int:pk>/", api.SynsetDetail.as_view(), name="synset"),
]
