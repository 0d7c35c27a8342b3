"""What in a new OpenAPI schema would break a client that was written against an old one."""

_LOWER = ("minimum", "minLength", "minItems")
_UPPER = ("maximum", "maxLength", "maxItems")


def breaking_changes(old, new):
    old, new = _resolved(old, old), _resolved(new, new)
    return [
        f"{method.upper()} {path}: {change}"
        for path, operations in old["paths"].items()
        for method, operation in operations.items()
        for change in _operation(operation, new["paths"].get(path, {}).get(method))
    ]


def _resolved(node, document):
    if isinstance(node, list):
        return [_resolved(item, document) for item in node]
    if not isinstance(node, dict):
        return node
    if "$ref" in node:
        return _resolved(document["components"]["schemas"][node["$ref"].rpartition("/")[2]], document)
    node = {key: _resolved(value, document) for key, value in node.items()}
    for part in node.pop("allOf", []):
        node = part | node
    return node


def _operation(old, new):
    if new is None:
        yield "is gone"
        return
    yield from _schema(_parameters(old), _parameters(new), "parameters", sent=True)
    if new.get("requestBody", {}).get("required") and not old.get("requestBody", {}).get("required"):
        yield "now needs a body"
    yield from _content(old.get("requestBody", {}), new.get("requestBody", {}), "request", sent=True)
    for status, response in old["responses"].items():
        if status in new["responses"]:
            yield from _content(response, new["responses"][status], status, sent=False)
        elif status < "400":
            yield f"no longer answers {status}"


def _parameters(operation):
    parameters = operation.get("parameters", [])
    return {
        "properties": {parameter["name"]: parameter["schema"] for parameter in parameters},
        "required": [parameter["name"] for parameter in parameters if parameter.get("required")],
    }


def _content(old, new, place, sent):
    for kind, content in old.get("content", {}).items():
        if kind in new.get("content", {}):
            yield from _schema(content["schema"], new["content"][kind]["schema"], place, sent)
        else:
            yield f"{place} lost {kind}"


def _schema(old, new, place, sent):
    """What clients send may only widen. What they receive may gain fields, nulls and values."""
    narrow, wide = (old, new) if sent else (new, old)
    if "type" in wide and narrow.get("type") != wide["type"]:
        yield f"{place} changed its type"
    for name in set(wide.get("required", [])) - set(narrow.get("required", [])):
        yield f"{place}.{name} changed whether it is required"
    if sent:
        if old.get("nullable") and not new.get("nullable"):
            yield f"{place} may no longer be null"
        if "enum" in new and ("enum" not in old or set(old["enum"]) - set(new["enum"])):
            yield f"{place} takes fewer values"
        for limit in (*_LOWER, *_UPPER):
            sign = 1 if limit in _LOWER else -1
            if limit in new and (limit not in old or sign * new[limit] > sign * old[limit]):
                yield f"{place} has a tighter {limit}"
    for name, field in old.get("properties", {}).items():
        if name in new.get("properties", {}):
            yield from _schema(field, new["properties"][name], f"{place}.{name}", sent)
        else:
            yield f"{place}.{name} is gone"
    for part in ("items", "additionalProperties"):
        if isinstance(old.get(part), dict) and isinstance(new.get(part), dict):
            yield from _schema(old[part], new[part], f"{place}[]", sent)
