"""Turns a text, or all of a request's history, into the content blocks of one user message."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import count

from snapcompact.compaction import tuning
from snapcompact.compaction.accounting import Ledger
from snapcompact.compaction.assembly import archive_blocks
from snapcompact.compaction.cost import Cost, total
from snapcompact.compaction.drafts import Drafter
from snapcompact.compaction.entries import Entry, measure
from snapcompact.compaction.guide import write_guide
from snapcompact.compaction.memo import key_of
from snapcompact.compaction.notes import header, latest_request, valid_utf8
from snapcompact.compaction.recall_tool import tool_definition
from snapcompact.compaction.records import PLAIN_TEXT, text_turn
from snapcompact.compaction.refusals import SOURCE_NOT_STORED, escape_warnings
from snapcompact.compaction.report import Omission, Page, Rendering
from snapcompact.compaction.script import reads_better_as_text
from snapcompact.compaction.target import Target
from snapcompact.compaction.vault import Vault, fetch_pages
from snapcompact.compaction.volumes import Volume, quotes_of, seal
from snapcompact.errors import CannotCompactError, InvalidInputError, StoreError
from snapcompact.formats import Json
from snapcompact.formats.transcript import Prose
from snapcompact.renderer import Passage, typeset

OnProgress = Callable[[int, int], None]

_COSTS_MORE = "pages would cost more than the text"


def render(source: str | Json, target: Target, on_progress: OnProgress | None) -> Rendering:
    """Pure, and always draws. What `blocks` would refuse is a warning here."""
    if isinstance(source, str):
        rendering, cost = _render_text(source, target, on_progress)
    else:
        # The caller still has the source, so inline base64 need not be drawn.
        job = _plan(source, _read(source, target), Drafter(target, has_store=True), None)
        rendering, cost = _draw(job, None, on_progress)
    if cost.tokens >= rendering.report.tokens_before:
        rendering.report.warnings.append("text would be cheaper than these pages")
    if excess := _excess(target, cost):
        rendering.report.warnings.append(str(excess))
    return rendering


def blocks(source: str | Json, target: Target, vault: Vault) -> Rendering:
    """Stores the source, obeys the limits, and keeps as text what pages would not improve on."""
    try:
        return _blocks(source, target, vault)
    except StoreError:
        rendering = _blocks(source, target, None)
        rendering.report.warnings.append(SOURCE_NOT_STORED)
        return rendering


@dataclass(frozen=True)
class _Job:
    source: str | Json
    entries: Sequence[Entry]
    drafter: Drafter
    guide: str
    volume: Volume

    @property
    def cost(self) -> Cost:
        return self.drafter.target.text_cost(self.guide) + self.volume.cost


def _blocks(source: str | Json, target: Target, vault: Vault | None) -> Rendering:
    entries = _read(source, target)
    before = sum(entry.cost.tokens for entry in entries)
    text = _as_text(entries)
    text_tokens = target.profile.text_tokens(text) if text else 0
    may_stay = text is not None and max(before, text_tokens) <= target.limits.tokens
    if text and may_stay and target.options.budget_tokens:
        return _undrawn(target, text, before, "the text fits the budget")
    if text and may_stay and reads_better_as_text(text):
        return _undrawn(target, text, before, "its script could be drawn only as escapes")
    job = _plan(source, entries, Drafter(target, has_store=vault is not None), vault)
    if text and may_stay and job.cost.tokens >= text_tokens:
        return _undrawn(target, text, before, _COSTS_MORE)
    if excess := _excess(target, replace(job.cost, bytes=0)):
        raise excess
    rendering, cost = _draw(job, vault, None)
    if excess := _excess(target, cost):
        raise excess
    if cost.tokens >= before:
        rendering.report.warnings.append(
            f"{_COSTS_MORE}, but tool output and attachments cannot become a user's text; "
            "send the request as it is"
        )
    return rendering


def _render_text(
    text: str, target: Target, on_progress: OnProgress | None
) -> tuple[Rendering, Cost]:
    """The short way for plain text, with no hashing and no record."""
    _require_text(text)
    target.require_vision()
    layout = typeset([Passage(text)], target.look, target.sheet, max_pages=target.max_pages)
    if not layout.sizes:
        raise InvalidInputError("the text is only terminal codes; nothing shows", field="text")
    pngs = layout.draw(on_page=_counter(on_progress, len(layout.sizes)))
    guide = write_guide(target.look, is_conversation=False, promises_recall=False)
    cost = target.text_cost(guide) + total(map(target.page_cost, layout.sizes, map(len, pngs)))
    before = target.profile.text_tokens(text)
    report = target.report(applied=True, reason="drawn", before=before, after=cost.tokens)
    report.pages, report.source_chars = len(pngs), len(text)
    report.image_tokens = sum(target.profile.image_tokens(*size) for size in layout.sizes)
    rendering = Rendering(
        pages=[Page(png, *size) for png, size in zip(pngs, layout.sizes, strict=True)],
        report=report,
        lay_out=lambda: layout,
        write_blocks=lambda: [target.adapter.text_block(guide), *map(target.image_block, pngs)],
    )
    return rendering, cost


def _read(source: str | Json, target: Target) -> list[Entry]:
    if isinstance(source, str):
        _require_text(source)
        return [measure(target, 1, source, text_turn(source))]
    entries = [
        measure(target, index + 1, message, target.adapter.read(message, index))
        for index, message in enumerate(target.adapter.history(source))
    ]
    if not entries:
        raise InvalidInputError("the request has no messages to draw", field="request")
    return entries


def _require_text(text: str) -> None:
    if not text or text.isspace():
        raise InvalidInputError("the text is empty; there is nothing to draw", field="text")


def _as_text(entries: Sequence[Entry]) -> str | None:
    """None if there is more than talk, which may not go into a user's text block."""
    if entries[0].turn.role == "text":
        return valid_utf8(entries[0].message)
    parts = [(entry, part) for entry in entries for part in entry.turn.parts]
    said = [(entry, part) for entry, part in parts if isinstance(part, Prose)]
    if not said or len(said) < len(parts):
        return None
    fence = key_of("".join(entry.key for entry in entries))[:8]
    quotes = (f"[{fence} #{e.number} {e.turn.role}]\n{part.text}" for e, part in said)
    return valid_utf8("\n".join(["Earlier turns of this conversation:", *quotes, f"[{fence} end]"]))


def _undrawn(target: Target, text: str, before: int, reason: str) -> Rendering:
    after = target.profile.text_tokens(text)
    return Rendering(
        pages=[],
        report=target.report(applied=False, reason=reason, before=before, after=after),
        lay_out=lambda: typeset([], target.look, target.sheet),
        write_blocks=lambda: [target.adapter.text_block(text)],
    )


def _plan(source: str | Json, entries: list[Entry], drafter: Drafter, vault: Vault | None) -> _Job:
    target, is_text = drafter.target, isinstance(source, str)
    promises_recall = target.options.recall_tool and vault is not None
    guide = write_guide(target.look, is_conversation=not is_text, promises_recall=promises_recall)
    volume = seal(
        drafter,
        entries,
        after=None,
        whole_turns=latest_request(quotes_of(reversed(entries))),
        attachment_space=target.limits.scaled(tuning.ATTACHMENT_SHARE) if vault else None,
        api=PLAIN_TEXT if is_text else None,
    )
    if is_text:
        closing = header(volume.note.archive_id, "the text above is its turn 1") if vault else ""
        volume = replace(volume, text=closing, text_cost=target.text_cost(closing))
    return _Job(source, entries, drafter, guide, volume)


def _draw(job: _Job, vault: Vault | None, on_progress: OnProgress | None) -> tuple[Rendering, Cost]:
    target, volume, drafts = job.drafter.target, job.volume, job.drafter.drafts
    draft = drafts[volume.note.archive_id]
    record, tokens = draft.record, {entry.number: entry.cost.tokens for entry in job.entries}
    report = target.report(
        applied=True, reason="drawn", before=sum(tokens.values()), after=job.cost.tokens
    )
    Ledger(target, report, tokens).fill([record], [volume], [], retrievable=vault is not None)
    report.warnings += escape_warnings([record])
    if not isinstance(job.source, str):
        if target.adapter.preamble(job.source):
            why = "they are not history: keep sending them"
            report.omitted.append(Omission("system prompt and tools", [], why, False))
        if field := target.adapter.held_by_server(job.source, [e.message for e in job.entries]):
            report.warnings.append(f"the history that the vendor holds (`{field}`) is not drawn")
    pngs: list[bytes] = []
    if not target.options.dry_run:
        if vault:
            vault.save([record], drafts)
        on_page = _counter(on_progress, len(volume.pages))
        pngs = fetch_pages(volume.pages, drafts, vault, report.warnings, on_page)
    sizes = [(target.sheet.width_px, height_px) for height_px in record.page_heights_px]
    layout = volume.pages[0].layout if volume.pages else None

    def write_blocks() -> list[Json]:
        if target.options.dry_run:
            return []
        written = archive_blocks(target, job.guide, [volume], iter(pngs))
        return written if volume.text else written[:-1]

    rendering = Rendering(
        pages=[Page(png, *size) for png, size in zip(pngs, sizes, strict=False)],
        report=report,
        lay_out=lambda: layout or draft.lay_out(),
        write_blocks=write_blocks,
        archive=record.id if vault and not target.options.dry_run else None,
        recall_tool=tool_definition(target.adapter) if vault else None,
    )
    return rendering, target.as_drawn(job.cost, (page.cost for page in volume.pages), pngs)


def _excess(target: Target, cost: Cost) -> CannotCompactError | None:
    limits = target.ceiling(cost)
    if not (over := cost.first_over(limits)):
        return None
    unit, field = over
    # Only a limit that the caller has lowered can be raised.
    remedy = f" or raise {field}" if getattr(target.options, field) is not None else ""
    return CannotCompactError(
        f"these blocks need {getattr(cost, unit)} {unit}, over the limit of "
        f"{getattr(limits, unit)} for one request; split the input{remedy}",
        field=field,
    )


def _counter(on_progress: OnProgress | None, pages: int) -> Callable[[], None] | None:
    done = count(1)
    return (lambda: on_progress(next(done), pages)) if on_progress else None
