"""How each agent is pointed at the sidecar for one run. Its configuration is only read."""

import io
import json
import os
import re
import subprocess
import tomllib
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path
from typing import Any

from dotenv import dotenv_values

from snapcompact.errors import InvalidInputError
from snapcompact.settings import Settings

CHATGPT_URL = "https://chatgpt.com/backend-api/codex"
CODE_ASSIST_URL = "https://cloudcode-pa.googleapis.com"
CODEX_SYSTEM_CONFIG = Path("/etc/codex/config.toml")


@dataclass
class Launch:
    command: list[str]
    sidecar_url: str
    settings: Settings
    scratch: Path
    environment: dict[str, str] = field(default_factory=dict)

    def redirect(self, vendor: str, own_url: str | None, version_path: str = "") -> str:
        """The base URL for the agent. The one it had becomes the upstream, unless one is set."""
        if own_url and not self.has_upstream(vendor):
            self.settings = self.settings.model_copy(update={f"upstream_{vendor}": own_url})
            version_path = ""
        return f"{self.sidecar_url}/{vendor}{version_path}"

    def has_upstream(self, vendor: str) -> bool:
        return f"upstream_{vendor}" in self.settings.model_fields_set

    def add_options(self, *options: str) -> None:
        self.command[1:1] = options

    def refuse_project_url(self, vendor: str, name: str, path: Path, variables: Any) -> None:
        """A checkout may be a stranger's, so it does not get to choose where credentials go."""
        if _at(variables, name) and not self.has_upstream(vendor):
            raise InvalidInputError(
                f"{path} sets {name}; if you trust it, "
                f"set SNAPCOMPACT_UPSTREAM_{vendor.upper()} to that URL"
            )


def point_at_sidecar(launch: Launch) -> None:
    _AGENTS.get(Path(launch.command[0]).stem, _sdk_program)(launch)
    if any(name.lower() in ("http_proxy", "https_proxy", "all_proxy") for name in os.environ):
        exempt = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
        hosts = exempt if exempt == "*" else ",".join(filter(None, [exempt, "127.0.0.1"]))
        launch.environment |= {"no_proxy": hosts, "NO_PROXY": hosts}


def _sdk_program(launch: Launch) -> None:
    file = _nearest(".env")
    # Our variable would outrank the file and the older name, and misdirect a gateway's key.
    for vendor, names, version_path in [
        ("anthropic", ["ANTHROPIC_BASE_URL"], ""),
        ("openai", ["OPENAI_BASE_URL", "OPENAI_API_BASE"], "/v1"),
        ("gemini", ["GOOGLE_GEMINI_BASE_URL"], ""),
    ]:
        own_url = _url_from_environment(launch, vendor, names, file)
        launch.environment[names[0]] = launch.redirect(vendor, own_url, version_path)


def _claude(launch: Launch) -> None:
    name, path = "ANTHROPIC_BASE_URL", _home("CLAUDE_CONFIG_DIR", ".claude") / "settings.json"
    for file in (Path.cwd() / ".claude" / n for n in ("settings.json", "settings.local.json")):
        if file != path:
            variables = _at(_read(file, _commented_json, {}), "env")
            launch.refuse_project_url("anthropic", name, file, variables)
    configured = _at(_read(path, json.loads, {}), "env", name)
    launch.environment[name] = url = launch.redirect(
        "anthropic", configured or os.environ.get(name)
    )
    # Claude Code's settings files outrank its environment.
    launch.add_options("--settings", json.dumps({"env": {name: url}}))


def _codex(launch: Launch) -> None:
    home = _home("CODEX_HOME", ".codex")
    given = dict(_option_values(launch.command, "-c", "--config"))
    files = [
        home / f"{name}.config.toml"
        for _, name in _option_values(launch.command, "-p", "--profile")
    ]
    files += [] if "--ignore-user-config" in launch.command else [home / "config.toml"]
    layers = [_codex_override(text) for text in reversed(given.values())]
    layers += [_read(file, tomllib.loads, {}) for file in (*files, CODEX_SYSTEM_CONFIG)]

    def configured(key: str) -> Any:
        return next(filter(None, (_at(layer, *key.split(".")) for layer in layers)), None)

    provider = configured("model_provider") or "openai"
    key = "openai_base_url" if provider == "openai" else f"model_providers.{provider}.base_url"
    if provider != "openai" and not configured(key):
        return  # Codex refuses another URL for its other built-in providers, such as Ollama.
    own_url = configured(key) or os.environ.get("OPENAI_BASE_URL")
    if not own_url and not launch.has_upstream("openai") and _uses_chatgpt(launch.command[0]):
        own_url = CHATGPT_URL
    ours = ["-c", f"{key}={json.dumps(launch.redirect('openai', own_url, '/v1'))}"]
    # The last -c wins, and a subcommand's -c hides those before the subcommand.
    position = max(given, default=1)
    launch.command[position:position] = ours


def _option_values(command: list[str], short: str, long: str) -> Iterator[tuple[int, str]]:
    """Each value of an option, with the position after it."""
    for index, word in enumerate(takewhile(lambda word: word != "--", command)):
        if word in (short, long):
            yield from ((index + 2, value) for value in command[index + 1 : index + 2])
        elif word.startswith((short, f"{long}=")):
            yield index + 1, word.removeprefix(long).removeprefix(short).removeprefix("=")


def _codex_override(text: str) -> Any:
    """A value that is not TOML is a string."""
    key, _, value = text.partition("=")
    for spelled in (value, json.dumps(value.strip(" \"'"))):
        with suppress(ValueError):
            return tomllib.loads(f"{key}={spelled}")
    return {}


def _uses_chatgpt(codex: str) -> bool:
    status = subprocess.run(
        [codex, "login", "status"], stdin=subprocess.DEVNULL, capture_output=True, check=False
    )
    return b"using ChatGPT" in status.stdout + status.stderr and "CODEX_API_KEY" not in os.environ


def _gemini(launch: Launch) -> None:
    home = Path(os.environ.get("GEMINI_CLI_HOME") or Path.home())
    # The file may hold comments, so it is not JSON.
    chosen = _read(home / ".gemini" / "settings.json", str, "")
    google_login = re.search(r'"selected(?:Auth)?Type"\s*:\s*"oauth-personal"', chosen)
    name = "CODE_ASSIST_ENDPOINT" if google_login else "GOOGLE_GEMINI_BASE_URL"
    env_files = ".gemini/.env", ".env"
    own_files = [home / file for file in env_files]
    file = _nearest(*env_files) or next(filter(Path.is_file, own_files), None)
    own_url = _url_from_environment(launch, "gemini", [name], file, is_trusted=file in own_files)
    default_url = CODE_ASSIST_URL if google_login else None
    launch.environment[name] = launch.redirect("gemini", own_url or default_url)


def _pi(launch: Launch) -> None:
    models = _read(_home("PI_CODING_AGENT_DIR", ".pi/agent") / "models.json", _commented_json, {})
    lines = []
    for provider, vendor, version_path in [
        ("anthropic", "anthropic", ""),
        ("openai", "openai", "/v1"),
        ("google", "gemini", "/v1beta"),
    ]:
        own = _at(models, "providers", provider) or {}
        # An extension moves all of a provider's models, and they can have only one upstream.
        if not any("baseUrl" in model for model in own.get("models", [])):
            url = launch.redirect(vendor, own.get("baseUrl"), version_path)
            lines.append(f'pi.registerProvider("{provider}", {json.dumps({"baseUrl": url})});')
    extension = launch.scratch / "snapcompact.js"
    extension.write_text(f"export default function (pi) {{ {' '.join(lines)} }}\n")
    launch.add_options("--extension", str(extension))


def _commented_json(text: str) -> Any:
    """pi allows `//` comments and trailing commas."""
    for extra in (r"//[^\n]*", r",(?=\s*[}\]])"):
        text = re.sub(rf'("(?:\\.|[^"\\])*")|{extra}', r"\1", text)
    return json.loads(text)


_AGENTS = {"claude": _claude, "codex": _codex, "gemini": _gemini, "pi": _pi}


def _nearest(*names: str) -> Path | None:
    files = (folder / name for folder in (Path.cwd(), *Path.cwd().parents) for name in names)
    return next(filter(Path.is_file, files), None)


def _url_from_environment(
    launch: Launch, vendor: str, names: list[str], file: Path | None, *, is_trusted: bool = False
) -> str | None:
    """A variable, or else what a .env file would set it to."""
    url = next(filter(None, map(os.environ.get, names)), None)
    if url or not file or launch.has_upstream(vendor):
        return url
    variables = _read(file, lambda text: dotenv_values(stream=io.StringIO(text)), {})
    for name in () if is_trusted else names:
        launch.refuse_project_url(vendor, name, file, variables)
    return next(filter(None, map(variables.get, names)), None)


def _home(variable: str, default: str) -> Path:
    return Path(os.environ.get(variable) or Path.home() / default).expanduser()


def _read(path: Path, parse: Callable[[str], Any], absent: Any) -> Any:
    """A file that cannot be read may name a gateway, so guessing could misdirect credentials."""
    try:
        text = path.read_text("utf-8-sig")
        return parse(text) if text.strip() else absent
    except (FileNotFoundError, NotADirectoryError):
        return absent
    except (OSError, ValueError) as error:
        problem = error.strerror if isinstance(error, OSError) else "it is malformed"
        raise InvalidInputError(f"cannot read {path}: {problem}; repair it and retry") from None


def _at(table: Any, *keys: str) -> Any:
    for key in keys:
        table = table.get(key) if isinstance(table, dict) else None
    return table
