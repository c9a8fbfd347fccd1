"""Writes pages and other pieces of a transcript to disk, for their owner's eyes only."""

import os
import re
from collections.abc import Mapping
from mimetypes import guess_extension
from pathlib import Path
from typing import TYPE_CHECKING

from snapcompact.errors import InvalidInputError

if TYPE_CHECKING:
    from snapcompact.compaction import Rendering

GUIDE_FILE = "reading-guide.txt"
NOTES_FILE = "reading-notes.txt"
_OWN_NAMES = re.compile(r"page-\d{3,}\.png|attachment-\d{3,}\.\w+|reading-(guide|notes)\.txt")


def files_of(rendering: "Rendering", *, is_conversation: bool) -> dict[str, bytes]:
    """The blocks as files, in order: guide, pages, a conversation's pictures, and its notes."""
    from snapcompact.compaction.guide import write_guide
    from snapcompact.formats import adapter_for, media

    # Only a conversation needs its blocks, which hold every page again as base64.
    pages, look = rendering.pages, rendering.layout.look
    guide = write_guide(look, is_conversation=is_conversation, promises_recall=False)
    files = {GUIDE_FILE: f"{guide}\n".encode()}
    digits = max(3, len(str(len(pages))))
    files |= {f"page-{number:0{digits}}.png": page.png for number, page in enumerate(pages, 1)}
    if is_conversation:
        rest = rendering.blocks[1 + len(pages) :]
        adapter = adapter_for(rendering.report.api)
        for number, attached in enumerate(adapter.read(adapter.user_message(rest)).attachments, 1):
            data = media.decoded(attached.base64)
            suffix = (guess_extension(attached.media_type) or ".bin") if data else ".url"
            files[f"attachment-{number:03}{suffix}"] = data or attached.reference.encode()
        files[NOTES_FILE] = f"{rest[-1]['text']}\n".encode()
    return files


def write_folder(folder: Path, files: Mapping[str, bytes]) -> None:
    """Replaces what an earlier run wrote, and touches nothing else."""
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        earlier = sorted(path for path in folder.iterdir() if _OWN_NAMES.fullmatch(path.name))
        if earlier and not _holds_guide(folder):
            raise InvalidInputError(
                f"{earlier[0]} exists, but the folder has no {GUIDE_FILE} of ours; "
                "move the file away or choose another --out"
            )
        for path in earlier:
            path.unlink()
        # The guide goes first, so that the folder is known as ours even after an interruption.
        for name, data in files.items():
            write_new(folder / name, data)
    except OSError as error:
        raise unwritable(folder, error) from None


def write_new(path: Path, data: bytes) -> None:
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(data)


def unwritable(path: Path, error: OSError) -> InvalidInputError:
    return InvalidInputError(f"cannot write to {path}: {error.strerror}; choose another --out")


def _holds_guide(folder: Path) -> bool:
    from snapcompact.compaction.guide import GUIDE_OPENING

    guide = folder / GUIDE_FILE
    return guide.is_file() and guide.read_bytes().startswith(GUIDE_OPENING.encode())
