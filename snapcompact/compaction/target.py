"""The caller's options resolved against a model: what to draw for, and within which limits."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

from snapcompact.compaction import tuning
from snapcompact.compaction.cost import Cost, total
from snapcompact.compaction.memo import key_of
from snapcompact.compaction.options import NO_LIMIT, Options
from snapcompact.compaction.report import Report
from snapcompact.errors import CannotCompactError, InvalidInputError
from snapcompact.formats import Adapter, Json, adapter_for, detect_api, dumps
from snapcompact.models import Profile, profile_for
from snapcompact.renderer import Look, Sheet

_BLOCK_BYTES = 160
_MODEL_IF_UNNAMED = {"gemini": "gemini", "openai-chat": "gpt", "openai-responses": "gpt"}


def _as_block(png_bytes: int) -> int:
    return png_bytes * 4 // 3 + _BLOCK_BYTES


@dataclass(frozen=True)
class Target:
    options: Options
    profile: Profile
    adapter: Adapter
    look: Look
    sheet: Sheet
    limits: Cost
    max_pages: int | None
    is_model_guessed: bool

    @classmethod
    def resolve(
        cls,
        options: Options,
        source: str | Json,
        *,
        models_file: Path | None,
        max_pages: int | None,
    ) -> "Target":
        body = None if isinstance(source, str) else source
        model = options.model or (body or {}).get("model")
        if not isinstance(model, str | None):
            raise InvalidInputError("`model` must be a string", field="model")
        profile_of = partial(profile_for, route=options.route, models_file=models_file)
        profile = profile_of(model)
        api = options.api or profile.default_api
        if body is not None and not options.api:
            api = detect_api(body, prefer=api)
        # Gemini's model is in the URL, and the default model's type is too small for others.
        guess = None if model else _MODEL_IF_UNNAMED.get(api)
        profile = profile_of(guess) if guess else profile
        look = Look(
            options.style or profile.style, options.ink or profile.ink, options.repeat, options.fold
        )
        sheet = Sheet(
            profile.page_width_px,
            profile.page_height_px,
            profile.patch_px,
            profile.min_page_height_px,
        )
        limits = Cost(
            min(options.budget_tokens or profile.window_tokens, profile.window_tokens),
            profile.max_images if options.max_images is None else options.max_images,
            options.max_request_bytes or profile.max_request_bytes,
        )
        return cls(options, profile, adapter_for(api), look, sheet, limits, max_pages, bool(guess))

    def with_limits(self, **limits: int) -> "Target":
        return replace(self, limits=replace(self.limits, **limits))

    def raised(self) -> "Target | None":
        """With the next budget up, if this one may rise."""
        most = min(self.options.max_budget_tokens or 0, self.profile.window_tokens)
        tokens = min(2 * self.limits.tokens, most)
        return self.with_limits(tokens=tokens) if tokens > self.limits.tokens else None

    @cached_property
    def key(self) -> str:
        """Covers everything that a memoised cost depends on."""
        return key_of(repr((self.profile, self.adapter.api)))

    @cached_property
    def fingerprint(self) -> str:
        """Pages drawn under another fingerprint may be resized or too small for this model."""
        look, sheet = self.look, self.sheet
        drawn_for = (
            (look.style, look.ink, look.repeat, look.fold),
            (sheet.width_px, sheet.height_px, sheet.patch_px),
            (self.profile.vision, self.detail),
        )
        return key_of(repr(drawn_for))[:4]

    @property
    def detail(self) -> str | None:
        is_gemini = self.adapter.api == "gemini"
        return self.profile.media_resolution if is_gemini else self.profile.detail

    def ceiling(self, request: Cost) -> Cost:
        """The limits that hold for this request."""
        many = self.profile.many_images_over
        if request.oversized and many is not None and many < self.limits.images < NO_LIMIT:
            return replace(self.limits, images=many)
        return self.limits

    def aim(self, request: Cost) -> Cost:
        """The limits less the headroom that a rewritten request leaves."""
        return self._less_headroom(self.ceiling(request)) if request.oversized else self._usual_aim

    @cached_property
    def _usual_aim(self) -> Cost:
        return self._less_headroom(self.limits)

    def _less_headroom(self, limits: Cost) -> Cost:
        return Cost(
            int(limits.tokens * (1 if self.options.budget_tokens else tuning.WINDOW_SHARE)),
            limits.images - min(tuning.SPARE_IMAGES, limits.images // 5),
            int(limits.bytes * (1 - tuning.SPARE_BYTES_SHARE)),
        )

    def page_cost(self, size_px: tuple[int, int], png_bytes: int) -> Cost:
        tokens = self.profile.image_tokens(*size_px) + self.profile.image_overhead_tokens
        return Cost(tokens, 1, _as_block(png_bytes))

    def as_drawn(self, cost: Cost, planned: Iterable[Cost], pngs: Iterable[bytes]) -> Cost:
        """With the pages' real sizes in place of their estimates."""
        real_bytes = sum(_as_block(len(png)) for png in pngs)
        return cost + Cost(bytes=real_bytes - total(planned).bytes)

    def text_cost(self, text: str) -> Cost:
        """Of a text block that we write."""
        return Cost(self.profile.text_tokens(text), 0, len(dumps(text)) + _BLOCK_BYTES)

    def image_block(self, png: bytes) -> Json:
        if len(png) * 4 // 3 > self.profile.max_image_bytes:
            raise CannotCompactError(
                f"a page is over the model's {self.profile.max_image_bytes} bytes per image; "
                "use black ink or a profile with smaller pages",
                field="ink",
            )
        return self.adapter.image_block(png, self.detail)

    def require_vision(self) -> None:
        if not self.profile.vision:
            raise CannotCompactError(
                f"{self.profile.name} takes no images, so nothing can be drawn for it; "
                "use a vision model",
                field="model",
            )

    def report(self, *, applied: bool, reason: str, before: int, after: int) -> Report:
        return Report(
            applied=applied,
            reason=reason,
            model=self.profile.name,
            api=self.adapter.api,
            style=self.look.style,
            tokens_before=before,
            tokens_after=after,
            dry_run=self.options.dry_run,
            warnings=self._warnings(),
        )

    def _warnings(self) -> list[str]:
        if self.is_model_guessed:
            return [
                f"no model is named, so pages are drawn as for {self.profile.family}; give `model`"
            ]
        if self.profile.known:
            return []
        return [
            f"{self.profile.name} is not a known model, so pages use large type and low limits; "
            "describe it in a models file"
        ]
