"""The OpenAPI document: FastAPI's, mended where SDK generators would stumble."""

import json
import re
from collections.abc import Iterator

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from pydantic import TypeAdapter

from regline import __version__
from regline.api.uploads import NOT_FOR_ROWS
from regline.estimation.model import ADDED_IN_VERSION
from regline.serving.problems import CODES, MEDIA_TYPE, Problem, status_of

type _Node = dict[str, object]

_SCHEMAS = "#/components/schemas/"
_DESCRIPTION = """Linear regression with one regressor.

Numbers are doubles and are never rounded. A quantity that is undefined is null, and a warning
says why. Every error is an RFC 9457 problem document."""
_TAGS = {
    "fit": "Fit a line.",
    "models": "Use the model that a fit returned.",
    "analysis": "Describe the data, check the assumptions, and see the sampling distribution.",
    "files": "Files in; tables, reports and plots out.",
    "operations": "For whoever runs the service.",
}
_TOKEN = "Needed only where the service is started with REGLINE_API_KEYS."
_ID = {"description": "The id in the log. A request may bring one.", "schema": {"type": "string"}}
_WAIT = {"description": "The seconds to wait before a retry.", "schema": {"type": "integer"}}
_HEADERS = {"X-Request-ID": {"$ref": "#/components/headers/RequestId"}}
_STATUSES = sorted(set(map(status_of, CODES)) - {404, 405})  # those two come from no route
_PROBE_STATUSES = {"/healthz": [431], "/readyz": [431, 503]}
_FINAL_CHOICE, _ALSO_A_REQUEST = "IntervalKind", "CsvSample"
"""The one choice that cannot grow, and the one answer whose choices must be a request's."""


def _problem(status: int) -> _Node:
    return {
        "description": ", ".join(code for code in CODES if status_of(code) == status),
        "headers": _HEADERS | ({"Retry-After": _WAIT} if status == 503 else {}),
        "content": {MEDIA_TYPE: {"schema": {"$ref": _SCHEMAS + "Problem"}}},
    }


def _nodes(value: object) -> Iterator[_Node]:
    """Every object within a part of the document, but for examples."""
    if isinstance(value, dict):
        yield value
        value = [item for key, item in value.items() if key != "examples"]
    for item in value if isinstance(value, list) else ():
        yield from _nodes(item)


def _mend(node: _Node) -> None:
    """State the width of a number, or Go takes it for a float32, and tidy the texts."""
    if node.get("type") in ("number", "integer"):
        node["format"] = "double" if node["type"] == "number" else "int64"
    for bound in ("minimum", "maximum"):  # FastAPI made floats of them
        if node.get("type") == "integer" and isinstance(value := node.get(bound), float):
            node[bound] = min(int(value), 2**63 - 1)
    if isinstance(description := node.get("description"), str):
        node["description"] = " ".join(description.split())
    if isinstance(node.get("title"), str):  # generators make class names of fields' titles
        del node["title"]


def _reached(part: object, schemas: dict[str, _Node]) -> set[str]:
    """The names of the schemas that a part of the document refers to, however indirectly."""
    names = set(re.findall(rf'"{_SCHEMAS}(\w+)"', json.dumps(part)))
    return names.union(*(_reached(schemas[name], schemas) for name in names))


def _open_choices(field: _Node, schemas: dict[str, _Node]) -> None:
    """Let a later release add a code: generated clients refuse one that is not in an enum."""
    for node in list(_nodes(field)):
        name = str(node.get("$ref")).removeprefix(_SCHEMAS)
        if name != _FINAL_CHOICE and isinstance(enum := schemas.get(name, {}).get("enum"), list):
            today = ", ".join(f"`{value}`" for value in enum)
            note = f"Today one of {today}; a later release may add more."
            field["description"] = f"{field['description']} {note}"
            node["type"] = "string"
            del node["$ref"]


def _required_by_version() -> _Node:
    """A model holds every field of its version, though some may be null."""
    rule: _Node = {}
    for since, names in reversed(ADDED_IN_VERSION.items()):
        applies = {"properties": {"version": {"minimum": since}}}
        added = {"properties": {name: {} for name in names}, "required": list(names)}
        rule = {"if": applies, "then": added | rule}
    return rule


def document(app: FastAPI) -> _Node:
    spec = get_openapi(
        title=app.title,
        version=__version__,
        description=_DESCRIPTION,
        routes=app.routes,
        tags=[{"name": name, "description": text} for name, text in _TAGS.items()],
        servers=[{"url": "/"}],
        separate_input_output_schemas=False,
    )
    paths, schemas = spec["paths"], spec["components"]["schemas"]
    rows = paths["/v1/table/rows"]["post"]
    rows["parameters"] = [each for each in rows["parameters"] if each["name"] not in NOT_FOR_ROWS]
    replies: list[object] = [problems := {f"Problem{each}": _problem(each) for each in _STATUSES}]
    for path, methods in paths.items():
        (operation,) = methods.values()
        operation["responses"] = {"200": operation["responses"]["200"] | {"headers": _HEADERS}} | {
            str(status): {"$ref": f"#/components/responses/Problem{status}"}
            for status in _PROBE_STATUSES.get(path, _STATUSES)
        }
        replies.append(operation["responses"])
        if path in _PROBE_STATUSES:
            operation["security"] = []
        for parameter in operation.get("parameters", []):
            parameter["schema"] |= parameter["schema"].pop("anyOf", [{}])[0]  # a query has no null
            parameter["schema"].pop("description", None)

    problem = TypeAdapter(Problem).json_schema(ref_template=_SCHEMAS + "{model}")
    problem["properties"]["code"]["$ref"] = _SCHEMAS + "ErrorCode"
    schemas |= problem.pop("$defs") | {"Problem": problem, "ErrorCode": {"enum": CODES}}
    schemas["Model"] |= _required_by_version()
    for name in _reached(replies, schemas):
        schemas[name].pop("additionalProperties", None)  # a later release may add a field
        if name != _ALSO_A_REQUEST:
            for field in schemas[name].get("properties", {}).values():
                _open_choices(field, schemas)
    spec["security"] = [{}, {"bearer": []}]
    spec["components"] = {
        "schemas": {name: schemas[name] for name in sorted(_reached([problems, paths], schemas))},
        "responses": problems,
        "headers": {"RequestId": _ID},
        "securitySchemes": {"bearer": {"type": "http", "scheme": "bearer", "description": _TOKEN}},
    }
    for node in _nodes([paths, spec["components"]]):
        _mend(node)
    return spec
