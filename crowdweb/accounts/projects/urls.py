from django.urls import path

from crowdweb.accounts.projects import annotators_api, api, members_api, views

pages = [
    path("projects/<int:pk>/settings/", views.settings, name="project-settings"),
    path("projects/<int:pk>/members/", views.all_members, name="members"),
    path("members/<int:pk>/role/", views.change_role, name="member-role"),
    path("members/<int:pk>/remove/", views.remove_member, name="member-remove"),
    path("invitations/<int:pk>/revoke/", views.revoke_invitation, name="invitation-revoke"),
    path("join/<str:secret>/", views.join, name="invitation"),
]
routes = [
    path("projects/", api.Projects.as_view(), name="projects"),
    path("projects/<int:pk>/members/", members_api.Members.as_view(), name="members"),
    path("members/<int:pk>/", members_api.MemberDetail.as_view(), name="member"),
    path("projects/<int:pk>/invitations/", members_api.Invitations.as_view(), name="invitations"),
    path("invitations/<int:pk>/", members_api.InvitationDetail.as_view(), name="invitation"),
    path("invitations/accept/", members_api.Accept.as_view(), name="invitation-accept"),
    path("projects/<int:pk>/annotators/", annotators_api.Annotators.as_view(), name="annotators"),
    path(
        "projects/<int:pk>/annotators/invitations/",
        annotators_api.AnnotatorInvitations.as_view(),
        name="annotator-invitations",
    ),
    path("annotators/accept/", annotators_api.AcceptAsAnnotator.as_view(), name="annotator-accept"),
]
