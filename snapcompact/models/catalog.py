"""Finds a model's profile in profiles.toml and in the user's own file."""

import fnmatch
import functools
import re
import tomllib
from pathlib import Path
from typing import Any

from snapcompact.errors import InvalidInputError
from snapcompact.models.billing import Billing
from snapcompact.models.profile import Profile
from snapcompact.models.tokens import Tokenizer

DEFAULT_MODEL = "claude-fable-5"
MAX_NAME_CHARS = 2048  # the longest that Bedrock allows

Table = dict[str, Any]
FileVersion = tuple[Path, int, int]  # path, modification time, size

_HOST_PREFIX = re.compile(r"^(?:[a-z-]+\.)?(?:anthropic|openai|qwen|moonshotai|deepseek)\.")
_RELEASE_SUFFIX = re.compile(r"(?:-\d{8}|-\d{4}-\d\d-\d\d)?(?:-v\d:\d|@.*|\[1m\])?$")


def profile_for(
    model: str | None, *, route: str | None = None, models_file: Path | None = None
) -> Profile:
    """Without `route`, a prefix such as `azure/` or a Bedrock id names it."""
    if model and len(model) > MAX_NAME_CHARS:
        raise InvalidInputError(
            f"the model's name is over {MAX_NAME_CHARS} characters; give its id", field="model"
        )
    return _profile((model or "").strip() or DEFAULT_MODEL, route, _version(models_file))


def all_profiles(*, models_file: Path | None = None) -> list[Profile]:
    own = [name for name in _own_file(_version(models_file))["models"] if "*" not in name]
    names = dict.fromkeys([*_built_in()["models"], *own])
    return [profile_for(name, models_file=models_file) for name in names]


def route_names() -> list[str]:
    return list(_built_in()["routes"])


def bare_name(model: str) -> str:
    """`bedrock/us.anthropic.claude-opus-4-5-20251101-v1:0` gives `claude-opus-4-5`."""
    name = model.strip().lower().rpartition("/")[2]
    return _RELEASE_SUFFIX.sub("", _HOST_PREFIX.sub("", name), count=1)


@functools.lru_cache(maxsize=256)
def _profile(model: str, route: str | None, version: FileVersion | None) -> Profile:
    own = _own_file(version)
    changes: Table = {}
    for pattern, entry in own["models"].items():
        if fnmatch.fnmatchcase(_dashed(model), _dashed(pattern)):
            changes |= entry
    family = _family(str(changes.pop("like", model)))
    fields = _inherited(family) | {"name": model, "family": family}
    if changes:
        if changes.keys() & {"style", "ink"}:
            fields["evidence"] = "Chosen in your models file."
        fields |= {"known": True} | changes
    try:
        fields |= _route_limits(fields, route, own["routes"])
        return _checked(fields) if version else _built(fields)
    except (TypeError, ValueError) as error:
        raise _bad_file(version, f"{model}: {error}") from None


def _dashed(model: str) -> str:
    """Gateways write `claude-opus-4.8`, `qwen2_5` and `gpt-oss:20b`."""
    return re.sub(r"[._: ]", "-", bare_name(model))


def _family(model: str) -> str:
    """The entry whose name starts earliest in the model's, and of those the longest."""
    name = _dashed(model)
    found = [
        (match.start(), -match.end(), pattern.pattern.count(r"\d"), family)
        for pattern, family in _patterns()
        if (match := pattern.search(name))
    ]
    return min(found)[-1] if found else "unknown"


@functools.cache
def _patterns() -> list[tuple[re.Pattern[str], str]]:
    return [
        (re.compile(rf"\b{_dashed(name)}\b".replace("#", r"\d")), family)
        for family, entry in _built_in()["models"].items()
        for name in (family, *entry.get("also", ()))
    ]


def _inherited(family: str) -> Table:
    entry = dict(_built_in()["models"][family])
    entry.pop("also", None)
    if family == "unknown":
        return entry
    return _inherited(entry.pop("like", "unknown")) | {"known": True} | entry


def _route_limits(fields: Table, route: str | None, own_routes: Table) -> Table:
    built_in = _built_in()["routes"]
    routes = {
        name: built_in.get(name, {}) | own_routes.get(name, {}) for name in built_in | own_routes
    }
    if route and route not in routes:
        raise InvalidInputError(f"unknown route; choose from {', '.join(routes)}", field="route")
    model = fields["name"].lower()
    limits: Table = {}
    for name, entry in routes.items():
        signs = entry.pop("models", ())
        if name == route or (not route and any(fnmatch.fnmatchcase(model, s) for s in signs)):
            limits |= {
                key: min(value, limits.get(key, fields.get(key, value)))
                for key, value in entry.items()
            }
    return limits


def _built(fields: Table) -> Profile:
    billing = tuple(Billing(**rule) for rule in fields["billing"])
    parts: Table = {"billing": billing, "tokenizer": Tokenizer(**fields["tokenizer"])}
    return Profile(**fields | parts)


def _checked(fields: Table) -> Profile:
    """Pydantic is slow to import, so only a user's file goes through it."""
    from pydantic import TypeAdapter, ValidationError

    try:
        return TypeAdapter(Profile).validate_python(fields)
    except ValidationError as error:
        problem = error.errors()[0]
        where = ".".join(map(str, problem["loc"]))
        message = problem["msg"].replace("Unexpected keyword argument", "no such setting")
        raise ValueError(f"{where} {message.removeprefix('Value error, ')}".strip()) from None


@functools.cache
def _built_in() -> Table:
    return tomllib.loads(Path(__file__).with_name("profiles.toml").read_text("utf-8"))


def _version(path: Path | None) -> FileVersion | None:
    """A cache key under which an edit takes effect without a restart."""
    if path is None:
        return None
    try:
        status = Path(path).stat()
    except OSError as error:
        raise _bad_file((path, 0, 0), str(error.strerror)) from None
    return Path(path), status.st_mtime_ns, status.st_size


@functools.lru_cache(maxsize=4)
def _own_file(version: FileVersion | None) -> Table:
    tables: Table = {"models": {}, "routes": {}}
    if version is None:
        return tables
    try:
        found = tomllib.loads(version[0].read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise _bad_file(version, str(error)) from None
    for name, entries in found.items():
        is_table = isinstance(entries, dict) and all(isinstance(e, dict) for e in entries.values())
        if name not in tables or not is_table:
            raise _bad_file(version, 'it may hold only [models."NAME"] and [routes.NAME] tables')
    for name, entry in found.get("models", {}).items():
        if any(isinstance(value, dict) for key, value in entry.items() if key != "tokenizer"):
            raise _bad_file(version, f"{name}: put a model name that holds a dot in quotes")
        if "like" in entry and not profile_for(str(entry["like"])).known:
            raise _bad_file(version, f"{name}: `like` must be a model in `snapcompact models`")
    return tables | found


def _bad_file(version: FileVersion | None, problem: str) -> InvalidInputError:
    path = version[0] if version else "profiles.toml"
    return InvalidInputError(f"models file {path}: {problem}", field="models_file")
