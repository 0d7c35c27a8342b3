from django.urls import path

from crowdweb.synsets.features import api, views

pages = [
    path("projects/<int:pk>/features/", views.features, name="features"),
    path("synsets/<int:pk>/features/", views.synset_features, name="synset-features"),
    path("projects/<int:pk>/features/embed/", views.embed, name="features-embed"),
    path("projects/<int:pk>/features/upload/", views.upload, name="features-upload"),
    path("features/<int:pk>/answer/", views.answer, name="features-answer"),
    path("features/<int:pk>/remove/", views.remove, name="features-remove"),
    path("synsets/<int:pk>/search/", views.search, name="search"),
]
routes = [
    path("projects/<int:pk>/features/", api.Features.as_view(), name="features"),
    path("features/<int:pk>/", api.VectorSetDetail.as_view(), name="vector-set"),
    path("synsets/<int:pk>/predictions/", api.Predictions.as_view(), name="predictions"),
    path("synsets/<int:pk>/searches/", api.Searches.as_view(), name="searches"),
]
