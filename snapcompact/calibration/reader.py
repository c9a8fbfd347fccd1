"""Asks a model about text and pages, within a spending cap, and never pays twice for an answer."""

import hashlib
import io
import os
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeVar

from PIL import Image
from pydantic import BaseModel, ValidationError

from snapcompact.apis import Api
from snapcompact.calibration.vendors import Reply, Usage, Vendor, connect
from snapcompact.errors import InvalidInputError, SnapcompactError, TooLargeError
from snapcompact.formats import Json, adapter_for, dumps
from snapcompact.models import Profile
from snapcompact.models.prices import price

# Models think hard over dense pages, and that can cost more than the pages do.
ASSUMED_OUTPUT_TOKENS = 4000
CALLS_AT_ONCE = 4
_REFUSED_STATUSES = (400, 404)

Job = TypeVar("Job")
Outcome = TypeVar("Outcome")


class ReaderError(SnapcompactError):
    """The model could not be asked."""


@dataclass(frozen=True)
class Prompt:
    """One user message: `opening`, the PNG `pages`, then `closing`."""

    opening: str
    pages: Sequence[bytes] = ()
    closing: str = ""
    history: Sequence[Json] = ()  # earlier messages, in the API's own form


@dataclass(frozen=True)
class BillCheck:
    expected_tokens: int
    billed_tokens: int

    @property
    def agrees(self) -> bool:
        return abs(self.billed_tokens - self.expected_tokens) <= 8 + self.expected_tokens // 100


class _Saved(BaseModel):
    version: Literal[1] = 1
    reply: Reply


class Reader:
    def __init__(
        self,
        profile: Profile,
        *,
        cache_dir: Path,
        max_cost_usd: float,
        api: Api | None = None,
        base_url: str | None = None,
        key_env: str | None = None,
    ) -> None:
        """`key_env` names the variable with the key. A `base_url` gets no key without it."""
        if key_env and not os.environ.get(key_env):
            raise InvalidInputError("the variable that --key-env names is not set; export it first")
        is_compatible_server = base_url and base_url.rstrip("/").endswith("/v1")
        self.profile = profile
        self.api: Api = api or ("openai-chat" if is_compatible_server else profile.default_api)
        self.max_cost_usd = max_cost_usd
        self.spent_usd = 0.0
        self.calls = 0
        self._adapter = adapter_for(self.api)
        self._base_url = base_url
        self._api_key = os.environ[key_env] if key_env else "none" if base_url else None
        self._cache_dir = cache_dir
        self._lock = threading.Lock()
        self._vendor: Vendor | None = None

    def prepare(self) -> Vendor:
        """Fails on a missing SDK or a cache that cannot be written, before anything is spent."""
        with self._lock:
            if not self._vendor:
                with self._failures_explained():
                    vendor = connect(
                        self.api, self.profile.name, base_url=self._base_url, api_key=self._api_key
                    )
                self._cache_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
                tempfile.TemporaryFile(dir=self._cache_dir).close()
                self._vendor = vendor
            return self._vendor

    def ask(self, prompt: Prompt) -> Reply:
        return self._reply("answer", prompt)

    def compact(self, prompt: Prompt) -> Reply:
        """The vendor's own compaction. The reply's history is empty where there is none."""
        return self._reply("compact", prompt)

    def said_by_model(self, text: str) -> Json:
        if self.api == "gemini":
            return {"role": "model", "parts": [{"text": text}]}
        return {"role": "assistant", "content": text}

    def said_by_user(self, text: str) -> Json:
        return self._messages(Prompt(text))[0]

    def cached(self, prompt: Prompt, action: str = "answer") -> Reply | None:
        try:
            return _Saved.model_validate_json(self._path(action, prompt).read_bytes()).reply
        except (FileNotFoundError, ValidationError):
            return None

    def expected_usage(self, prompt: Prompt) -> Usage:
        earlier = dumps(list(prompt.history)).decode()
        tokens = self.profile.text_tokens(earlier + prompt.opening + prompt.closing)
        tokens += sum(map(self._page_tokens, prompt.pages))
        return Usage(input_tokens=tokens, output_tokens=ASSUMED_OUTPUT_TOKENS)

    def cost_usd(self, usages: Sequence[Usage]) -> float | None:
        """None if the model has no listed price."""
        if price(self.profile.name, input_tokens=0) is None:
            return None
        return sum(
            price(
                self.profile.name,
                input_tokens=usage.input_tokens - usage.cached_tokens,
                cache_read_tokens=usage.cached_tokens,
                output_tokens=usage.output_tokens,
            )
            or 0
            for usage in usages
        )

    def bill_prompts(self, page: bytes) -> list[Prompt]:
        """Two prompts whose bills differ by the page alone."""
        return [Prompt("Answer with the one word OK.", pages) for pages in ([], [page])]

    def check_bill(self, page: bytes) -> BillCheck:
        without, with_page = (self.ask(p).usage.input_tokens for p in self.bill_prompts(page))
        return BillCheck(self._page_tokens(page), with_page - without)

    def _page_tokens(self, page: bytes) -> int:
        size = Image.open(io.BytesIO(page)).size
        return self.profile.image_tokens(*size) + self.profile.image_overhead_tokens

    def _messages(self, prompt: Prompt) -> list[Json]:
        adapter = self._adapter
        detail = self.profile.media_resolution if self.api == "gemini" else self.profile.detail
        blocks = [adapter.text_block(prompt.opening)]
        blocks += [adapter.image_block(page, detail) for page in prompt.pages]
        blocks += [adapter.text_block(prompt.closing)] if prompt.closing else []
        return [*prompt.history, adapter.user_message(blocks)]

    def _path(self, action: str, prompt: Prompt) -> Path:
        call = [action, self.api, self._base_url, self.profile.name, self._messages(prompt)]
        return self._cache_dir / f"{hashlib.sha256(dumps(call)).hexdigest()[:32]}.json"

    def _reply(self, action: str, prompt: Prompt) -> Reply:
        if saved := self.cached(prompt, action):
            return saved
        vendor = self.prepare()
        reserved_usd = self.cost_usd([self.expected_usage(prompt)]) or 0
        with self._lock:
            if self.spent_usd + reserved_usd > self.max_cost_usd:
                raise TooLargeError(
                    f"the next call would pass the cap of ${self.max_cost_usd:.2f}; the answers "
                    "so far are saved, so run the command again or raise --max-cost"
                )
            self.spent_usd += reserved_usd
            self.calls += 1
        with self._failures_explained():
            reply = _call(vendor, action, self._messages(prompt))
        with tempfile.NamedTemporaryFile(dir=self._cache_dir, delete=False) as file:
            file.write(_Saved(reply=reply).model_dump_json().encode())
        Path(file.name).replace(self._path(action, prompt))
        with self._lock:
            self.spent_usd += (self.cost_usd([reply.usage]) or 0) - reserved_usd
        return reply

    @contextmanager
    def _failures_explained(self) -> Iterator[None]:
        try:
            yield
        except SnapcompactError:
            raise
        except Exception as error:  # The SDKs share no base class, and raise built-in errors too.
            cause = " ".join(str(error).split())[:300].rstrip(".")
            raise ReaderError(
                f"cannot ask {self.profile.name}: {cause}; check the model's name, the key "
                "(--key-env, with --base-url) and the URL"
            ) from None


def _call(vendor: Vendor, action: str, messages: list[Json]) -> Reply:
    if action == "answer":
        return vendor.answer(messages)
    try:
        return vendor.compact(messages)
    except Exception as error:
        if getattr(error, "status_code", 0) in _REFUSED_STATUSES:
            return Reply()
        raise


def run_all(
    work: Callable[[Job], Outcome],
    jobs: Sequence[Job],
    on_progress: Callable[[int, int], None],
    *,
    on_interrupt: Callable[[], None] = lambda: None,
) -> list[Outcome]:
    """After a failure or Ctrl-C no job starts, and those under way finish and are cached."""
    failures: list[Exception] = []

    def unless_failed(job: Job) -> Outcome:
        if failures:
            raise failures[0]
        try:
            return work(job)
        except Exception as error:
            failures.append(error)
            raise

    outcomes = []
    pool = ThreadPoolExecutor(CALLS_AT_ONCE)
    try:
        for outcome in pool.map(unless_failed, jobs):
            outcomes.append(outcome)
            on_progress(len(outcomes), len(jobs))
    except KeyboardInterrupt:
        on_interrupt()
        raise
    finally:
        pool.shutdown(cancel_futures=True)
    return outcomes
