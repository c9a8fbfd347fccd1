"""Restores text from a page's cells by following the legend, with none of the renderer's logic."""

import re

EXACT, MARK, NOTE, SPACING, RANDOM = range(0xE000, 0xE500, 0x100)
DIGITS = {role: f"[{chr(role + 48)}-{chr(role + 57)}]" for role in (NOTE, SPACING)}
MARKS = re.compile(f"([{chr(MARK)}-{chr(MARK + 255)}]+)")


def plain(cells):
    return "".join(chr(ord(cell) & 0xFF) for cell in cells)


def note(pattern):
    """A regular expression over notes: N is a number, * is any label, the rest is literal."""
    special = {"N": f"({DIGITS[NOTE]}+)", "*": f"([{chr(NOTE + 32)}-{chr(NOTE + 92)}]*)"}
    return "".join(special.get(char, chr(NOTE + ord(char))) for char in pattern)


def restore(layout):
    """Gives (mark, text) for each passage."""
    text = "".join(
        chr(c & 0xFF if c & ~0xFF in (EXACT, RANDOM) else c) for c in layout.cells.tolist()
    )
    pieces = MARKS.split(_expand_runs(text))
    passages = [("", pieces[0])] * bool(pieces[0]) + [
        (plain(mark), body) for mark, body in zip(pieces[1::2], pieces[2::2], strict=True)
    ]
    anchors = {}
    return [(mark, _unescape(_unfold(body, mark, anchors))) for mark, body in passages]


def _expand_runs(text):
    count = f"({DIGITS[SPACING]}+)"
    text = re.sub(f"\t{count}", lambda m: "\t" * int(plain(m[1])), text)
    text = re.sub(f"{chr(SPACING + ord('·'))}?{count}", lambda m: " " * int(plain(m[1])), text)
    return re.sub(f"(?s)(.)\\1\\1{note('×N')}", lambda m: m[1] * int(plain(m[2])), text)


def _unescape(text):
    hex_digit = f"[{chr(NOTE + 48)}-{chr(NOTE + 102)}]"
    forms = "|".join(f"{note(k)}{hex_digit}{{{n}}}" for k, n in ("x2", "u4", "U8"))

    def character(match):
        kind, code = plain(match[1])[0], int(plain(match[1])[1:], 16)
        return chr(code + 0xDC00 if kind == "x" and code >= 0x80 else code)

    return re.sub(f"{note(chr(92))}({forms})", character, text)


def _unfold(text, mark, anchors):
    bodies, gutters = [], []
    last_number = 0

    def next_gutter():
        previous = re.fullmatch(r"(.*:|)( *\d+)(.)", gutters[-1]) if gutters else None
        if previous and int(previous[2]) < last_number:
            return f"{previous[1]}{int(previous[2]) + 1:{len(previous[2])}}{previous[3]}"
        return None

    for line in text.split("\n"):
        if shown := re.match(note("N:"), line):
            assert next_gutter()[:-1].endswith(plain(shown[1]))
            line = line[shown.end() :]
        if match := re.fullmatch(note("[N more alike]"), line):
            copies = bodies[-1:] * int(plain(match[1]))
        elif match := re.fullmatch(note("[N lines: §N*]"), line):
            source_mark, source, start = anchors[match[2]]
            assert source_mark.startswith(plain(match[3]).strip())
            copies = source[start : start + int(plain(match[1]))]
        else:
            copies = None
        for body in copies or [line]:
            gutter = next_gutter()
            if gutter is None:
                last_number = 0
            if not copies:
                if gutter is None:
                    if run := re.match(note("[to N]"), body):
                        last_number, body = int(plain(run[1])), body[run.end() :]
                    if body.startswith(note('"')):
                        body = gutters[-1][:-1].rpartition(":")[0] + ":" + body[1:]
                    own = re.match(r"([\w./-]{4,}:| {0,8})[1-9]\d*([\t→]|[:-](?!\d\d))", body)
                    if own:
                        gutter, body = own[0], body[own.end() :]
                if anchor := re.match(note("[§N]"), body):
                    anchors[anchor[1]] = (mark, bodies, len(bodies))
                    body = body[anchor.end() :]
            gutters.append(gutter or "")
            bodies.append(body)
    return "\n".join(gutter + body for gutter, body in zip(gutters, bodies, strict=True))
