from django.urls import path

from crowdweb.collecting import api, screen, views
from crowdweb.collecting.workers import api as worker_api

PART = "collections/<int:pk>/synsets/<int:synset_id>"
LINK = "collect/<slug:link>"

pages = [
    path(f"{LINK}/", screen.collect, name="collect"),
    path("synsets/<int:pk>/collections/", views.collections, name="collections"),
    path("synsets/<int:pk>/collections/new/", views.new, name="collection-new"),
    path("synsets/<int:pk>/collections/estimate/", views.estimate_votes, name="collection-estimate"),
    path("collections/<int:pk>/", views.live, name="collection"),
    path("collections/<int:pk>/settings/", views.settings, name="collection-settings"),
    path("collections/<int:pk>/change/", views.change, name="collection-change"),
    path("collections/<int:pk>/link/", views.replace_link, name="collection-link"),
    path("collections/<int:pk>/withdraw/", views.withdraw, name="collection-withdraw"),
    path("collections/<int:pk>/erase/", views.erase_all, name="collection-erase"),
    path(f"{PART}/", views.instructions, name="collection-instructions"),
    path(f"{PART}/preview/", views.preview, name="collection-preview"),
    path("participants/<int:pk>/block/", views.block, {"blocked": True}, name="participant-block"),
    path("participants/<int:pk>/unblock/", views.block, {"blocked": False}, name="participant-unblock"),
    path("participants/<int:pk>/exclude/", views.exclude, {"excluded": True}, name="participant-exclude"),
    path("participants/<int:pk>/restore/", views.exclude, {"excluded": False}, name="participant-restore"),
    path("participants/<int:pk>/erase/", views.erase, name="participant-erase"),
]
routes = [
    path("projects/<int:pk>/collections/", api.ProjectCollections.as_view(), name="project-collections"),
    path("synsets/<int:pk>/collections/", api.SynsetCollections.as_view(), name="collections"),
    path("collections/<int:pk>/", api.CollectionDetail.as_view(), name="collection"),
    path("collections/<int:pk>/link/", api.CollectionLink.as_view(), name="collection-link"),
    path("collections/<int:pk>/participants/", api.Participants.as_view(), name="participants"),
    path("participants/<int:pk>/", api.ParticipantDetail.as_view(), name="participant"),
    path("participants/<int:pk>/erase/", api.ParticipantErasure.as_view(), name="participant-erase"),
    path(f"{LINK}/join/", worker_api.Join.as_view(), name="collect-join"),
    path(f"{LINK}/next/", worker_api.Next.as_view(), name="collect-next"),
    path(f"{LINK}/answers/", worker_api.Answers.as_view(), name="collect-answers"),
    path(f"{LINK}/pictures/<int:pk>/", worker_api.TaskPicture.as_view(), name="task-picture"),
    path(f"{LINK}/examples/<int:pk>/", worker_api.ExamplePicture.as_view(), name="example-picture"),
]
