from django.apps import AppConfig

from crowdweb.web import letter_case


class WebConfig(AppConfig):
    name = "crowdweb.web"

    def ready(self) -> None:
        letter_case.install()
