"""What a reader must be told to read the pages."""

from snapcompact.renderer.styles import Look

_BASICS = (
    "Text flows across each row. Red signs are ours, not the text's: ¶ is a line break, and ¶8 one "
    "followed by 8 spaces of indentation; ·3 is 3 spaces; » is a tab and »2 two tabs; \\x1b or "
    "\\u0301 is a character that cannot be drawn."
)
_FOLDS = (
    "Repeats are drawn once. [12 lines: §3 #7] stands for the 12 lines that start at the anchor "
    "[§3], earlier in #7. [9 more alike] repeats the previous line 9 more times. ===×80 is 80 in "
    "all. [to 180] says that lines are numbered from here to 180, with only some numbers "
    "shown. \" before a line number repeats the previous line's path."
)
_COPIES = "Each row is drawn twice; the one on blue is the copy."


def legend(look: Look) -> str:
    return " ".join([_BASICS, *[_FOLDS] * look.fold, *[_COPIES] * look.repeat])
