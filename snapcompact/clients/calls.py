"""Each call of the service as data, which the sync and async clients share."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Generic, TypeVar
from urllib.parse import quote

import httpx2

from snapcompact import errors
from snapcompact.compaction import Report, SearchResult, Summary, TurnText
from snapcompact.compaction.excerpts import AttachedFile, Match, PartInfo
from snapcompact.compaction.report import Omission, TurnReport
from snapcompact.formats import Json, dumps, loads

T = TypeVar("T")


class ServiceError(errors.SnapcompactError):
    """The service could not be reached, or failed in a way that has no error of its own."""

    status = 502
    title = "Service unavailable"


@dataclass(frozen=True)
class Compacted:
    request: Json = field(repr=False)
    archive: str | None
    report: Report
    recall_tool: Json | None


@dataclass(frozen=True)
class Blocks:
    blocks: list[Json] = field(repr=False)
    archive: str | None
    report: Report
    recall_tool: Json | None


@dataclass(frozen=True)
class Call(Generic[T]):
    method: str
    path: str
    parse: Callable[[httpx2.Response], T]
    query: Mapping[str, Any] = field(default_factory=dict)
    body: Any = None

    def request(self, http: httpx2.Client | httpx2.AsyncClient) -> httpx2.Request:
        query = {name: value for name, value in self.query.items() if value is not None}
        content = None if self.body is None else dumps(self.body)
        headers = {"Content-Type": "application/json"} if content else None
        return http.build_request(
            self.method, self.path, params=query, content=content, headers=headers
        )

    def result(self, response: httpx2.Response) -> T:
        if response.is_success:
            return self.parse(response)
        if response.headers.get("content-type") != "application/problem+json":
            raise ServiceError(
                f"HTTP {response.status_code} came from something else; check the URL"
            )
        problem = loads(response.content)
        kind = _errors_by_title().get(problem["title"].lower(), ServiceError)
        raise kind(problem["detail"], field=problem.get("field"))


def compact(request: Json, options: Mapping[str, Any]) -> Call[Compacted]:
    body = {"request": request, **options}
    return Call("POST", "compact", lambda answer: _compacted(Compacted, answer), body=body)


def blocks(source: str | Json, options: Mapping[str, Any]) -> Call[Blocks]:
    body = {"text" if isinstance(source, str) else "request": source, "output": "blocks", **options}
    return Call("POST", "compact", lambda answer: _compacted(Blocks, answer), body=body)


def summary(archive: str) -> Call[Summary]:
    return Call("GET", _path(archive), lambda answer: _build(Summary, _json(answer)))


def search(archive: str, **query: Any) -> Call[SearchResult]:
    def parse(answer: httpx2.Response) -> SearchResult:
        return _build(SearchResult, _json(answer), matches=Match)

    return Call("GET", _path(archive, "search"), parse, query)


def turn(archive: str, number: int, **query: Any) -> Call[TurnText]:
    def parse(answer: httpx2.Response) -> TurnText:
        return _build(TurnText, _json(answer), parts=PartInfo)

    return Call("GET", _path(archive, "turns", number), parse, query)


def page(archive: str, number: int) -> Call[bytes]:
    return Call("GET", _path(archive, "pages", f"{number}.png"), lambda answer: answer.content)


def attachment(archive: str, turn: int, number: int) -> Call[AttachedFile]:
    def parse(answer: httpx2.Response) -> AttachedFile:
        return AttachedFile(answer.headers["content-type"], answer.content, "")

    return Call("GET", _path(archive, "turns", turn, "attachments", number), parse)


def answer(archive: str, tool_call: Any, api: str | None) -> Call[Json]:
    return Call("POST", _path(archive, "recall"), _json, {"api": api}, tool_call)


def delete(archive: str) -> Call[None]:
    return Call("DELETE", _path(archive), lambda _: None)


def models() -> Call[list[Json]]:
    return Call("GET", "models", lambda answer: list(_json(answer)["models"]))


def health() -> Call[Json]:
    return Call("GET", "healthz", _json)


def _path(archive: str, *rest: str | int) -> str:
    # Dots are escaped too, so that ".." stays an id.
    parts = (quote(archive, safe="").replace(".", "%2E"), *map(str, rest))
    return "/".join(("archives", *parts))


def _json(response: httpx2.Response) -> Json:
    fields: Json = loads(response.content)
    return fields


def _compacted(kind: type[T], response: httpx2.Response) -> T:
    fields = _json(response)
    report = _build(Report, fields["report"], omitted=Omission, turns=TurnReport)
    return _build(kind, fields | {"report": report})


def _build(kind: type[T], fields: Json, **lists: type) -> T:
    """Fields that a later service has added are ignored."""
    known = vars(kind)["__dataclass_fields__"]
    built: Json = {name: [_build(item, x) for x in fields[name]] for name, item in lists.items()}
    return kind(**{name: value for name, value in (fields | built).items() if name in known})


@cache
def _errors_by_title() -> dict[str, type[errors.SnapcompactError]]:
    kinds = (kind for kind in vars(errors).values() if isinstance(kind, type))
    return {kind.title.lower(): kind for kind in kinds if issubclass(kind, errors.SnapcompactError)}
