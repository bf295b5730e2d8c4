"""The OpenAPI document: FastAPI's, mended where SDK generators would stumble."""

import json
import re
from collections.abc import Iterator
from typing import TypeAlias, cast

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from pydantic import TypeAdapter

from regline import __version__
from regline.serving.problems import CODES, MEDIA_TYPE, Problem, ServiceCode, status_of

_Node: TypeAlias = dict[str, object]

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
_FINAL_CHOICE, _ALSO_A_REQUEST = "IntervalKind", "CsvSample"
"""The one choice that cannot grow, and the one answer whose choices must be a request's."""
_NEVER_FROM_A_ROUTE = {ServiceCode.NOT_FOUND, ServiceCode.METHOD_NOT_ALLOWED}


def _problem_responses() -> _Node:
    codes: dict[int, list[str]] = {}
    for code in CODES:
        if code not in _NEVER_FROM_A_ROUTE:
            codes.setdefault(status_of(code), []).append(code)
    content = {MEDIA_TYPE: {"schema": {"$ref": _SCHEMAS + "Problem"}}}
    return {
        str(status): {"description": ", ".join(codes[status]), "content": content}
        for status in sorted(codes)
    }


def _nodes(value: object) -> Iterator[_Node]:
    """Every object within a part of the document, but for examples."""
    if isinstance(value, dict):
        yield value
        value = [item for key, item in value.items() if key != "examples"]
    for item in value if isinstance(value, list) else ():
        yield from _nodes(item)


def _at(node: object, *path: str) -> _Node:
    for key in path:
        node = cast(_Node, node)[key]
    return cast(_Node, node)


def _mend(part: object) -> None:
    """State the width of every number: Go takes a plain `number` for a float32."""
    for schema in _nodes(part):
        if schema.get("type") in ("number", "integer"):
            schema["format"] = "double" if schema["type"] == "number" else "int64"
        if schema.get("type") == "integer":
            for bound in schema.keys() & {"minimum", "maximum"}:  # FastAPI made floats of them
                schema[bound] = min(int(cast(float, schema[bound])), 2**63 - 1)
        if isinstance(description := schema.get("description"), str):
            schema["description"] = " ".join(description.split())
        if isinstance(schema.get("title"), str):  # generators make class names of fields' titles
            del schema["title"]


def _reached(part: object, schemas: _Node) -> set[str]:
    """The names of the schemas that a part of the document refers to, however indirectly."""
    names = set(re.findall(rf'"{_SCHEMAS}(\w+)"', json.dumps(part)))
    return names.union(*(_reached(schemas[name], schemas) for name in names))


def _open(schema: _Node, schemas: _Node) -> None:
    """Let a later release add a field or a code: generated clients refuse what is not allowed."""
    schema.pop("additionalProperties", None)
    for field in _at(schema).get("properties", {}).values():  # type: ignore[attr-defined]
        for node in list(_nodes(field)):
            name = str(node.get("$ref")).removeprefix(_SCHEMAS)
            if name != _FINAL_CHOICE and "enum" in _at(schemas.get(name, {})):
                values = ", ".join(f"`{value}`" for value in _at(schemas, name, "enum"))
                field["description"] += f" Today one of {values}; a later release may add more."
                del node["$ref"]
                node["type"] = "string"


def _mend_query(operation: _Node) -> None:
    for parameter in cast(list[_Node], operation.get("parameters", [])):
        schema = _at(parameter, "schema")
        # A query has no null: it leaves the parameter out.
        schema |= cast(list[_Node], schema.pop("anyOf", [{}]))[0]
        schema.pop("description", None)
        if schema.get("type") == "array":
            parameter["explode"] = False
        _mend(schema)


def document(app: FastAPI) -> _Node:
    spec = get_openapi(
        title=app.title,
        version=__version__,
        description=_DESCRIPTION,
        routes=app.routes,
        tags=[{"name": name, "description": text} for name, text in _TAGS.items()],
        separate_input_output_schemas=False,
    )
    schemas = spec["components"]["schemas"]
    problem = TypeAdapter(Problem).json_schema(ref_template=_SCHEMAS + "{model}")
    schemas |= problem.pop("$defs") | {"Problem": problem}
    del schemas["HTTPValidationError"], schemas["ValidationError"]
    problems = _problem_responses()
    references = {
        status: {"$ref": f"#/components/responses/Problem{status}"} for status in problems
    }
    operations = [
        (method, each) for path in spec["paths"].values() for method, each in path.items()
    ]
    for method, operation in operations:
        if method == "post":
            operation["responses"] = {"200": operation["responses"]["200"], **references}
            _mend_query(operation)
        else:
            operation["security"] = []
    spec["paths"]["/readyz"]["get"]["responses"]["503"] = references["503"]
    schemas["Problem"]["properties"]["code"] |= {"$ref": _SCHEMAS + "ErrorCode"}
    schemas["ErrorCode"] = {"enum": CODES}
    for name in _reached([problems, [each["responses"] for _, each in operations]], schemas):
        if name == _ALSO_A_REQUEST:
            del schemas[name]["additionalProperties"]
        else:
            _open(schemas[name], schemas)
    schemas = {name: schemas[name] for name in _reached([problems, spec["paths"]], schemas)}
    _mend(list(schemas.values()))
    spec["security"] = [{}, {"bearer": []}]
    token = "Needed only where the service is started with REGLINE_API_KEYS."
    spec["components"] = {
        "schemas": dict(sorted(schemas.items())),
        "responses": {f"Problem{status}": each for status, each in problems.items()},
        "securitySchemes": {"bearer": {"type": "http", "scheme": "bearer", "description": token}},
    }
    return spec
