import schemathesis
from hypothesis import given, settings
from hypothesis import strategies as st
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from tests.service.samples import compact

CHECKS = [
    not_a_server_error,
    status_code_conformance,
    content_type_conformance,
    response_schema_conformance,
]


def test_schemathesis_finds_no_500_and_no_undocumented_answer(http):
    schema = schemathesis.openapi.from_url(f"{http.url}/openapi.json")
    operations = [result.ok() for result in schema.get_all_operations()]
    archive = compact(http)["archive"]
    assert len(operations) > 10

    @settings(max_examples=10)
    @given(st.data())
    def check(data):
        for operation in operations:
            case = data.draw(operation.as_strategy())
            if "{archive_id}" in operation.path and case.method != "DELETE":
                case.path_parameters["archive_id"] = archive
            case.call_and_validate(checks=CHECKS)

    check()


def test_the_examples_work(http):
    paths = http.get("/openapi.json").json()["paths"]

    def examples(path):
        found = paths[path]["post"]["requestBody"]["content"]["application/json"]["examples"]
        return {name: example["value"] for name, example in found.items()}

    answers = {n: http.post("/compact", json=body) for n, body in examples("/compact").items()}
    assert all(answer.is_success for answer in answers.values())
    for call in examples("/archives/{archive_id}/recall").values():
        result = http.post(f"/archives/{answers['text'].json()['archive']}/recall", json=call)
        assert "test_case_7 passed" in result.text
