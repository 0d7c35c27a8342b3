from django.urls import path

from crowdweb.review.likeness import api, views

pages = [
    path("synsets/<int:pk>/images/<int:image_id>/similar/", views.similar, name="similar"),
    path("synsets/<int:pk>/review/duplicates/", views.duplicates, name="duplicates"),
    path("synsets/<int:pk>/review/outliers/", views.outliers, name="outliers"),
    path("synsets/<int:pk>/map/", views.map_page, name="map"),
    path("synsets/<int:pk>/map/dots/", views.dots, name="map-dots"),
    path("synsets/<int:pk>/map/label/", views.label_region, name="map-label"),
]
routes = [
    path("synsets/<int:pk>/similar/", api.Similar.as_view(), name="similar"),
    path("synsets/<int:pk>/duplicates/", api.Duplicates.as_view(), name="duplicates"),
    path("synsets/<int:pk>/outliers/", api.Outliers.as_view(), name="outliers"),
]
