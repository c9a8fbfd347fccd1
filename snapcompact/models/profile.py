"""Everything that snapcompact knows about one model."""

from dataclasses import dataclass
from typing import Literal

from snapcompact.apis import Api
from snapcompact.models.billing import Billing
from snapcompact.models.tokens import Tokenizer

_OWN_DETAIL = "the profile's"


@dataclass(frozen=True, slots=True, kw_only=True)
class Profile:
    __pydantic_config__ = {"extra": "forbid"}  # noqa: RUF012

    name: str  # as the caller spelled it
    family: str  # the entry of profiles.toml that it matched
    known: bool
    vendor: str
    default_api: Api
    vision: bool
    binds_thinking: bool

    patch_px: int
    page_width_px: int
    page_height_px: int
    min_page_height_px: int
    detail: str | None = None
    media_resolution: str | None = None

    window_tokens: int
    max_images: int
    max_image_bytes: int  # as base64
    max_request_bytes: int
    many_images_over: int | None = None
    many_images_max_edge_px: int | None = None

    style: str
    ink: Literal["sentence", "black"]
    evidence: str

    billing: tuple[Billing, ...]  # the first holds unless another names the image's detail
    image_overhead_tokens: int  # what the block around an image adds to `image_tokens`
    tokenizer: Tokenizer

    def __post_init__(self) -> None:
        width, height = self.page_width_px, self.page_height_px
        limits = self.window_tokens, self.max_images, self.max_image_bytes, self.max_request_bytes
        if min(self.patch_px, width, height, *limits) < 1 or not self.billing:
            raise ValueError("sizes and limits must be positive, and billing needs a rule")
        if any(side % self.patch_px for side in (width, height, self.min_page_height_px)):
            raise ValueError(f"page sides must be multiples of patch_px ({self.patch_px})")
        if not 0 <= self.min_page_height_px <= height:
            raise ValueError("min_page_height_px must be between 0 and page_height_px")
        if self.resized(width, height) != (width, height):
            raise ValueError(
                f"the vendor would resize a {width}x{height} page; change the page or the billing"
            )

    def image_tokens(
        self, width_px: int, height_px: int, *, detail: str | None = _OWN_DETAIL
    ) -> int:
        """`detail` is OpenAI's level or Gemini's media resolution; None is the vendor's default."""
        return self._billing(detail).tokens(max(1, width_px), max(1, height_px))

    def resized(
        self, width_px: int, height_px: int, *, detail: str | None = _OWN_DETAIL
    ) -> tuple[int, int]:
        """The size that the model sees, as far as the vendor says."""
        return self._billing(detail).resized(max(1, width_px), max(1, height_px))

    def text_tokens(self, text: str) -> int:
        """An estimate that errs high. Equal text gives an equal figure."""
        return self.tokenizer.estimate(text)

    def _billing(self, detail: str | None) -> Billing:
        if detail == _OWN_DETAIL:
            detail = self.detail or self.media_resolution
        return next((rule for rule in self.billing if rule.detail == detail), self.billing[0])
