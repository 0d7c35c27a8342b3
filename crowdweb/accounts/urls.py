from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.views import LogoutView
from django.urls import path

from crowdweb.accounts import api, views
from crowdweb.core import once

pages = [
    # A browser that has dropped the first answer needs the second one's cookie.
    path("sign-in/", once.repeatable(views.SignIn.as_view()), name="sign-in"),
    # Open to all, or a tab whose session has ended would be asked to sign in so as to sign out.
    path("sign-out/", login_not_required(LogoutView.as_view()), name="sign-out"),
    path("account/", views.account, name="account"),
    path("tokens/<int:pk>/revoke/", views.revoke_token, name="token-revoke"),
    path("users/", views.all_users, name="users"),
    path("users/<int:pk>/", views.change_user, name="user-change"),
    path("reset/<str:secret>/", views.reset_password, name="reset-password"),
]
routes = [
    path("account/", api.Account.as_view(), name="account"),
    path("account/password/", api.ChangePassword.as_view(), name="password-change"),
    path("account/reset/", api.FinishReset.as_view(), name="reset-password"),
    path("tokens/", api.Tokens.as_view(), name="tokens"),
    path("tokens/<int:pk>/", api.TokenDetail.as_view(), name="token"),
    path("users/", api.Users.as_view(), name="users"),
    path("users/<int:pk>/", api.UserDetail.as_view(), name="user"),
    path("users/<int:pk>/reset/", api.StartReset.as_view(), name="user-reset"),
]
