"""What FastAPI cannot infer: the key, and that every error is problem+json."""

from snapcompact.formats import Json
from snapcompact.service.access import KEY_HEADER
from snapcompact.service.problems import MEDIA_TYPE, Problem


def completed(document: Json) -> Json:
    components = document["components"]
    components["schemas"]["Problem"] = Problem.model_json_schema()
    for unused in ("HTTPValidationError", "ValidationError"):
        components["schemas"].pop(unused, None)
    components["securitySchemes"] = {
        "key": {"type": "apiKey", "in": "header", "name": KEY_HEADER},
        "bearer": {"type": "http", "scheme": "bearer"},
    }
    document["security"] = [{"key": []}, {"bearer": []}, {}]
    content = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    for path in document["paths"].values():
        for operation in path.values():
            operation["responses"].pop("422", None)
            operation["responses"] |= {
                "4XX": {"description": "Refused; `detail` names the remedy", "content": content},
                "503": {"description": "Busy, or the store is unavailable", "content": content},
            }
    return document
