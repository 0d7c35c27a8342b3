from django.urls import path

from crowdweb.experts.audits import api, views

pages = [
    path("synsets/<int:pk>/audits/", views.audits, name="audits"),
    path("audits/<int:pk>/", views.report, name="audit"),
    path("audits/<int:pk>/judge/", views.judge, name="audit-judge"),
    path("audits/<int:pk>/delete/", views.delete, name="audit-delete"),
]
routes = [
    path("synsets/<int:pk>/audits/", api.Audits.as_view(), name="audits"),
    path("audits/<int:pk>/", api.AuditDetail.as_view(), name="audit"),
    path("audits/<int:pk>/sample/", api.Samples.as_view(), name="audit-sample"),
    path("audits/<int:pk>/marks/", api.Marks.as_view(), name="audit-marks"),
]
