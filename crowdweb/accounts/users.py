"""Making and changing accounts."""

from django.contrib.auth import SESSION_KEY
from django.contrib.sessions.models import Session
from django.core.exceptions import PermissionDenied, ValidationError
from django.db import IntegrityError, transaction
from django.http import HttpRequest
from django.utils import timezone

from aggregation import InputError
from crowdweb.accounts import passwords
from crowdweb.accounts.models import User

SUPERUSERS_ONLY = "Only a superuser manages accounts."


def clean_name(name: str) -> str:
    name = User.normalize_username(name.strip())
    try:
        return User._meta.get_field("username").clean(name, None)
    except ValidationError:
        raise InputError("A username is 1 to 150 letters, digits and the signs @ . + - _") from None


def spelling(name: str) -> str:
    """A typed name as its account spells it. Release 1.0 on SQLite let Émile and émile be two accounts."""
    alike = list(User.objects.filter(username__iexact=name).values_list("username", flat=True))
    return alike[0] if len(alike) == 1 else name


def create(name: str, password: str | None, superuser: bool = False) -> User:
    """With no password, the account can't be signed in to until a link has set one."""
    user = User(username=clean_name(name), is_superuser=superuser)
    user.set_password(password)
    # Names that differ only in case would let one member pass for another.
    if twin := User.objects.filter(username__iexact=user.username).first():
        raise InputError(f"The username {twin} is taken.")
    try:
        with transaction.atomic():
            user.save()
    except IntegrityError:
        raise InputError(f"The username {user} is taken.") from None
    return user


@transaction.atomic
def change(user: User, by: User, *, active: bool | None = None, superuser: bool | None = None) -> None:
    """What a superuser may change of another's account. Nobody changes their own, so one superuser always stays."""
    # Both rows are held, or two superusers could depose each other at the same moment.
    held = {
        row.pk: row
        for row in User.objects.select_for_update(no_key=True).filter(pk__in=[user.pk, by.pk]).order_by("pk")
    }
    if not (held[by.pk].is_superuser and held[by.pk].is_active):
        raise PermissionDenied(SUPERUSERS_ONLY)
    if user == by and False in (active, superuser):
        raise InputError("You can't deactivate or demote yourself. Ask another superuser.")
    user.is_active = held[user.pk].is_active if active is None else active
    user.is_superuser = held[user.pk].is_superuser if superuser is None else superuser
    user.save(update_fields=["is_active", "is_superuser"])
    if not user.is_active:
        # Restoring the account must not bring back a secret that was the reason to close it.
        user.tokens.all().delete()
        passwords.end_links(user)
        for session in list(Session.objects.filter(expire_date__gt=timezone.now())):
            if session.get_decoded().get(SESSION_KEY) == str(user.pk):
                session.delete()


def superuser_of(request: HttpRequest) -> User:
    if not (isinstance(request.user, User) and request.user.is_superuser):
        raise PermissionDenied(SUPERUSERS_ONLY)
    return request.user
