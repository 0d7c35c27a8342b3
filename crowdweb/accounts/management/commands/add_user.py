import secrets
from argparse import ArgumentParser
from typing import Any

from django.core.management import BaseCommand, call_command
from django.db import transaction

from aggregation import InputError
from crowdweb.accounts import tokens, users
from crowdweb.accounts.models import User


class Command(BaseCommand):
    help = "Create an account with a random password, or add to one that exists."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name")
        parser.add_argument("--superuser", action="store_true", help="Manages all accounts and projects.")
        parser.add_argument("--token", action="store_true", help="Print a new API token as the last line.")

    def handle(self, *args: Any, name: str, superuser: bool, token: bool, **options: Any) -> None:
        call_command("migrate", verbosity=0, interactive=False)
        with transaction.atomic():
            user = User.objects.filter(username=users.clean_name(name)).first()
            if user is None:
                password = secrets.token_urlsafe(12)
                user = users.create(name, password)
                lines = [f"Created {user} with the password {password}"]
            elif user.is_active:
                lines = [f"{user} already exists, and keeps their password."]
            else:
                raise InputError(f"{user} is deactivated. A superuser can restore them under All accounts.")
            if superuser:
                User.objects.filter(pk=user.pk).update(is_superuser=True)
                lines.append(f"{user} is a superuser.")
            if token:
                lines += ["Their new API token:", tokens.create(user, "Command line")]
        self.stdout.write("\n".join(lines))
