"""The OpenAPI document: FastAPI's, mended where SDK generators would stumble."""

from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from pydantic import TypeAdapter

from regline import __version__
from regline.serving.problems import CODES, MEDIA_TYPE, Problem, ServiceCode, status_of

_SCHEMAS = "#/components/schemas/"
_DESCRIPTION = """Linear regression with one regressor.

Numbers are doubles and are never rounded. A quantity that is undefined is null, and a warning
says why. Every error is an RFC 9457 problem document."""
_TAGS = {
    "fit": "Fit a line.",
    "models": "Use the model that a fit returned.",
    "analysis": "Describe the data, check the assumptions, and see the sampling distribution.",
    "files": "CSV in; reports and plots out.",
    "operations": "For whoever runs the service.",
}
_NEVER_FROM_A_ROUTE = {ServiceCode.NOT_FOUND, ServiceCode.METHOD_NOT_ALLOWED}


def _problem_responses() -> dict[str, Any]:
    codes: dict[int, list[str]] = {}
    for code in CODES:
        if code not in _NEVER_FROM_A_ROUTE:
            codes.setdefault(status_of(code), []).append(code)
    content = {MEDIA_TYPE: {"schema": {"$ref": _SCHEMAS + "Problem"}}}
    return {
        str(status): {"description": ", ".join(codes[status]), "content": content}
        for status in sorted(codes)
    }


def _mend(schema: dict[str, Any]) -> None:
    """State the width of every number: Go takes a plain `number` for a float32."""
    if schema.get("type") in ("number", "integer"):
        schema["format"] = "double" if schema["type"] == "number" else "int64"
    if schema.get("type") == "integer":
        for bound in schema.keys() & {"minimum", "maximum"}:  # FastAPI made floats of them
            schema[bound] = min(int(schema[bound]), 2**63 - 1)
    if "description" in schema:
        schema["description"] = " ".join(schema["description"].split())
    schema.pop("title", None)  # generators make class names of the titles of fields
    inner = [*schema.get("properties", {}).values(), *schema.get("anyOf", [])]
    for part in inner + [schema[key] for key in schema.keys() & {"items"}]:
        _mend(part)


def _mend_operation(operation: dict[str, Any], references: dict[str, Any]) -> None:
    operation["responses"] = {"200": operation["responses"]["200"], **references}
    for parameter in operation.get("parameters", []):
        schema = parameter["schema"]
        schema |= schema.pop("anyOf", [{}])[0]  # a query has no null: it leaves the parameter out
        schema.pop("description", None)
        _mend(schema)


def document(app: FastAPI) -> dict[str, Any]:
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
    for schema in schemas.values():
        _mend(schema)
    problems = _problem_responses()
    references = {
        status: {"$ref": f"#/components/responses/Problem{status}"} for status in problems
    }
    for path in spec["paths"].values():
        if "post" in path:
            _mend_operation(path["post"], references)
        else:
            path["get"]["security"] = []
    spec["security"] = [{}, {"bearer": []}]
    token = "Needed only where the service is started with REGLINE_API_KEYS."
    spec["components"] = {
        "schemas": dict(sorted(schemas.items())),
        "responses": {f"Problem{status}": each for status, each in problems.items()},
        "securitySchemes": {"bearer": {"type": "http", "scheme": "bearer", "description": token}},
    }
    return spec
