"""What the API's reference and its OpenAPI schema say beyond the routes' own code."""

import re
from typing import Any

from drf_spectacular import openapi

_SENTENCE_END = re.compile(r"(?<=\.)\s+(?=[A-Z`])")


class AutoSchema(openapi.AutoSchema):
    """A handler's docstring gives the summary in its first sentence, and the description in the rest."""

    def _parts(self) -> list[str]:
        return [*_SENTENCE_END.split(super().get_description(), maxsplit=1), ""]

    def get_summary(self) -> str:
        return " ".join(self._parts()[0].replace("`", "").split()).removesuffix(".")

    def get_description(self) -> str:  # type: ignore[override]
        return self._parts()[1]


def explain_tokens(result: dict[str, Any], **kwargs: Any) -> dict[str, Any]:
    """Schema hook: which of the ways to sign in is whose."""
    schemes = result["components"]["securitySchemes"]
    schemes["tokenAuth"]["description"] = "**Yours.** Make one under [Password and tokens](/account/)."
    schemes["cookieAuth"]["description"] = "Your browser's own, once you are signed in. Leave it empty."
    return result


def add_refusals(result: dict[str, Any], **kwargs: Any) -> dict[str, Any]:
    """Schema hook: any route may refuse, always in the same shape, and does so for unknown fields."""
    for name, schema in result["components"]["schemas"].items():
        if name.endswith("Request"):
            schema["additionalProperties"] = False
    result["components"]["schemas"]["Refusal"] = {
        "type": "object",
        "properties": {"detail": {"type": "string"}},
        "required": ["detail"],
    }
    content = {"application/json": {"schema": {"$ref": "#/components/schemas/Refusal"}}}
    reasons = {
        "400": "The request cannot be used; `detail` says why.",
        "401": "The token is missing or wrong.",
        "403": "Your role does not allow this.",
        "404": "It does not exist, or not in a project of yours.",
    }
    for operations in result["paths"].values():
        for operation in operations.values():
            for status, reason in reasons.items():
                operation["responses"].setdefault(status, {"description": reason, "content": content})
    return result
