"""Warns of images that came with the request, stay in it, and do not suit the model."""

from collections.abc import Iterator, Sequence

from snapcompact.compaction.entries import Entry
from snapcompact.compaction.guide import GUIDE_OPENING
from snapcompact.compaction.target import Target
from snapcompact.compaction.volumes import Volume
from snapcompact.formats import media
from snapcompact.formats.transcript import Attachment, Prose


def image_warnings(
    target: Target, volumes: Sequence[Volume], entries: Sequence[Entry]
) -> list[str]:
    limit, model = target.profile.max_image_bytes, target.profile.name
    too_large, resized = set[int](), set[int]()
    for turn, image, has_guide in _attachments(target, volumes, entries):
        if image.is_image and len(image.base64) > limit:
            too_large.add(turn)
        if has_guide and _is_resized_page(target, image):
            resized.add(turn)
    warnings = []
    if too_large:
        warnings.append(
            f"an image (turn {_listed(too_large)}) is over the limit of {limit} bytes of base64 "
            "per image; the vendor may reject the request, so scale it down or remove it"
        )
    if resized:
        warnings.append(
            f"pages (turn {_listed(resized)}) were drawn for another model, and {model} resizes "
            "them, which makes them unreadable; make those blocks again for this model"
        )
    return warnings


def _attachments(
    target: Target, volumes: Sequence[Volume], entries: Sequence[Entry]
) -> Iterator[tuple[int, Attachment, bool]]:
    """Each with its turn, and whether that turn has our reading guide."""
    adapter = target.adapter
    for volume in (volume for volume in volumes if volume.attachments):
        guided = {q.turn for q in volume.note.quotes if q.text.startswith(GUIDE_OPENING)}
        for turn, picture in zip(volume.note.attached, volume.attachments, strict=True):
            message = adapter.user_message([picture.block] if picture.block else [])
            yield from ((turn, item, turn in guided) for item in adapter.read(message).attachments)
    for entry in (entry for entry in entries if entry.cost.images):
        texts = (part.text for part in entry.turn.parts if isinstance(part, Prose))
        has_guide = any(text.startswith(GUIDE_OPENING) for text in texts)
        yield from ((entry.number, item, has_guide) for item in entry.turn.attachments)


def _is_resized_page(target: Target, image: Attachment) -> bool:
    """Pages are palette PNGs, which a screenshot or a photo beside them seldom is."""
    size_px = media.image_size(image.base64) if media.is_palette_png(image.base64) else None
    return size_px is not None and target.profile.resized(*size_px, detail=image.detail) != size_px


def _listed(turns: set[int]) -> str:
    return ", ".join(map(str, sorted(turns)))
