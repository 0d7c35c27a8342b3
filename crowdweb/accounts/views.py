from typing import Any

from django.contrib import auth, messages
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.views import LoginView
from django.db.models import Count
from django.db.models.functions import Lower
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from aggregation import InputError
from crowdweb.accounts import links, passwords, throttle, tokens, users
from crowdweb.accounts.forms import ChangePasswordForm, NewPasswordForm, SignInForm, TokenForm, UserForm
from crowdweb.accounts.models import User, digest
from crowdweb.accounts.projects.access import user_of
from crowdweb.core import once
from crowdweb.core.forms import page_with_form, posted, refusal_in, render_forms
from crowdweb.core.paging import Pager, search_text

_CHANGES = {
    "deactivate": ({"active": False}, "{} can no longer sign in, and their tokens are revoked."),
    "restore": ({"active": True}, "{} can sign in again."),
    "promote": ({"superuser": True}, "{} is a superuser."),
    "demote": ({"superuser": False}, "{} is no longer a superuser."),
}


class SignIn(LoginView):
    template_name = "accounts/sign_in.html"
    form_class = SignInForm
    http_method_names = ["get", "head", "post"]

    def form_valid(self, form: Any) -> HttpResponse:
        response = super().form_valid(form)
        throttle.remember(response, form.get_user())
        return response

    def form_invalid(self, form: Any) -> HttpResponse:
        response = super().form_invalid(form)
        if form.wait:
            response.status_code, response["Retry-After"] = 429, form.wait
        return response


def signed_in(request: HttpRequest, user: User, response: HttpResponse) -> HttpResponse:
    """Sign in somebody who has just set their password."""
    auth.login(request, user)
    throttle.remember(response, user)
    return response


# Forms that answer with a page post to that page's own address, so that it stays one that can be opened.
@page_with_form
@never_cache
def account(request: HttpRequest) -> HttpResponse:
    if request.method != "POST":
        return _account(request)
    return _change_password(request) if "old" in request.POST else _create_token(request)


def _change_password(request: HttpRequest) -> HttpResponse:
    user, form = user_of(request), ChangePasswordForm(request.POST)
    if form.is_valid():
        with refusal_in(form):
            passwords.change(request, user, form.cleaned_data["old"], form.cleaned_data["password"])
            auth.update_session_auth_hash(request, user)
            messages.success(request, "Your password is changed, and other browsers are signed out.")
            return redirect("account")
    return _account(request, password_form=form)


def _create_token(request: HttpRequest) -> HttpResponse:
    form = TokenForm(request.POST)
    if not form.is_valid():
        return _account(request, token_form=form)
    # Shown in this very answer. A redirect would have to store it somewhere on the way.
    user, secret = user_of(request), tokens.PREFIX + once.secret(request)
    if not once.repeated(request):
        tokens.create(user, form.cleaned_data["name"], secret)
    elif not user.tokens.filter(digest=digest(secret)).exists():  # Revoked since.
        return redirect("account")
    return _account(request, secret=secret)


@require_POST
def revoke_token(request: HttpRequest, pk: int) -> HttpResponse:
    token = get_object_or_404(user_of(request).tokens, pk=pk)
    token.delete()
    messages.success(request, f"The token “{token}” no longer works.")
    return redirect("account")


@page_with_form
@never_cache
def all_users(request: HttpRequest) -> HttpResponse:
    users.superuser_of(request)
    if name := request.POST.get("reset") or (once.repeated(request) and request.POST.get("username")):
        return _with_link(request, get_object_or_404(User, username=users.clean_name(name)))
    form = UserForm(posted(request))
    if form.is_valid():
        with refusal_in(form, "username"):
            user = users.create(form.cleaned_data["username"], None, form.cleaned_data["superuser"])
            return _with_link(request, user)
    return _users(request, form=form)


@require_POST
def change_user(request: HttpRequest, pk: int) -> HttpResponse:
    by, user = users.superuser_of(request), get_object_or_404(User, pk=pk)
    action = request.POST.get("action", "")
    if action not in _CHANGES:
        raise InputError("That is nothing that can be done to an account.")
    changes, outcome = _CHANGES[action]
    users.change(user, by, **changes)
    messages.success(request, outcome.format(user))
    return redirect("users")


@login_not_required
@page_with_form
@never_cache
def reset_password(request: HttpRequest, secret: str) -> HttpResponse:
    owner = passwords.owner_of(secret)
    if owner is None:
        return render(request, "accounts/dead_link.html", {"reason": passwords.DEAD_LINK}, status=404)
    form = NewPasswordForm(posted(request))
    if form.is_valid():
        with refusal_in(form, "password"):
            user = passwords.finish_reset(secret, form.cleaned_data["password"])
            messages.success(request, "Your password is set.")
            return signed_in(request, user, redirect("home"))
    return render_forms(request, "accounts/reset.html", {"form": form, "owner": owner})


def _account(request: HttpRequest, **given: Any) -> HttpResponse:
    context = {
        "tokens": user_of(request).tokens.order_by("-pk"),
        "password_form": ChangePasswordForm(),
        "token_form": TokenForm(),
    }
    return render_forms(request, "accounts/account.html", context | given)


def _users(request: HttpRequest, **given: Any) -> HttpResponse:
    search = search_text(request)
    found = User.objects.filter(username__icontains=search)
    pager = Pager.of(request, found.count())
    ordered = found.annotate(project_count=Count("memberships")).order_by(
        "-is_active", Lower("username"), "pk"
    )
    context = {
        "people": ordered[pager.start : pager.stop],
        "pager": pager,
        "search": search,
        "form": UserForm(),
    }
    return render_forms(request, "accounts/users.html", context | given)


def _with_link(request: HttpRequest, user: User) -> HttpResponse:
    """A reload must not end the link that was just passed on."""
    once.shows_secret(request)
    secret = passwords.start_reset(user, replace=not once.repeated(request))
    return _users(request, owner=user, secret=links.absolute(request, "reset-password", secret))
