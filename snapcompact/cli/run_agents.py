"""How each agent is pointed at the sidecar for one run. Its configuration is only read."""

import json
import os
import re
import subprocess
import tomllib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any

from dotenv import dotenv_values

from snapcompact.errors import InvalidInputError
from snapcompact.settings import Settings

CHATGPT_URL = "https://chatgpt.com/backend-api/codex"
CODE_ASSIST_URL = "https://cloudcode-pa.googleapis.com"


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

    def refuse_project_url(self, vendor: str, name: str, files: Iterable[Path]) -> None:
        """A checkout may be a stranger's, so it does not get to choose where credentials go."""
        for path in files:
            if name in _read(path, str, "") and not self.has_upstream(vendor):
                raise InvalidInputError(
                    f"{path} sets {name}; if you trust it, "
                    f"set SNAPCOMPACT_UPSTREAM_{vendor.upper()} to that URL"
                )


def point_at_sidecar(launch: Launch) -> None:
    _AGENTS.get(Path(launch.command[0]).stem, _sdk_program)(launch)
    if any(name.lower() in ("http_proxy", "https_proxy", "all_proxy") for name in os.environ):
        exempt = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
        hosts = ",".join(filter(None, [exempt, "127.0.0.1"]))
        launch.environment |= {"no_proxy": hosts, "NO_PROXY": hosts}


def _sdk_program(launch: Launch) -> None:
    for vendor, name, version_path in [
        ("anthropic", "ANTHROPIC_BASE_URL", ""),
        ("openai", "OPENAI_BASE_URL", "/v1"),
        ("gemini", "GOOGLE_GEMINI_BASE_URL", ""),
    ]:
        launch.environment[name] = launch.redirect(vendor, os.environ.get(name), version_path)


def _claude(launch: Launch) -> None:
    name, path = "ANTHROPIC_BASE_URL", _home("CLAUDE_CONFIG_DIR", ".claude") / "settings.json"
    project = [
        Path(".claude", file).absolute() for file in ("settings.json", "settings.local.json")
    ]
    launch.refuse_project_url("anthropic", name, (file for file in project if file != path))
    configured = _at(_read(path, json.loads, {}), "env", name)
    launch.environment[name] = url = launch.redirect(
        "anthropic", configured or os.environ.get(name)
    )
    # Claude Code's settings files outrank its environment.
    launch.add_options("--settings", json.dumps({"env": {name: url}}))


def _codex(launch: Launch) -> None:
    home = _home("CODEX_HOME", ".codex")
    layers = [_read(home / "config.toml", tomllib.loads, {})]
    overrides = {}
    for option, value in pairwise(launch.command):
        if option in ("-p", "--profile"):
            layers.insert(0, _read(home / f"{value}.config.toml", tomllib.loads, {}))
        elif option in ("-c", "--config"):
            key, _, given = value.partition("=")
            overrides[key.strip()] = given.strip(" \"'")

    def configured(key: str) -> Any:
        values = [overrides.get(key), *(_at(layer, *key.split(".")) for layer in layers)]
        return next(filter(None, values), None)

    provider = configured("model_provider") or "openai"
    key = "openai_base_url" if provider == "openai" else f"model_providers.{provider}.base_url"
    own_url = configured(key) or (provider == "openai" and os.environ.get("OPENAI_BASE_URL"))
    if not own_url and not launch.has_upstream("openai") and _uses_chatgpt(launch.command[0]):
        own_url = CHATGPT_URL
    ours = ["-c", f"{key}={json.dumps(launch.redirect('openai', own_url or None, '/v1'))}"]
    # The last -c wins, and a subcommand's -c hides those before the subcommand.
    ends = [i + 2 for i, word in enumerate(launch.command) if word in ("-c", "--config")]
    position = max(ends, default=1)
    launch.command[position:position] = ours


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
    folders = [Path.cwd(), *Path.cwd().parents, home]
    files = (folder / file for folder in folders for file in (".gemini/.env", ".env"))
    own_url = os.environ.get(name)
    if not own_url and (file := next(filter(Path.is_file, files), None)):
        if file in (home / ".env", home / ".gemini/.env"):
            own_url = dotenv_values(file, encoding="utf-8-sig").get(name)
        else:
            launch.refuse_project_url("gemini", name, [file])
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
