"""The figures that trade cache hits, bill and how much the model still sees.

"Room" is the budget less the system prompt and tools.
"""

# Without `budget_tokens`, a request is held to this share of the model's window.
WINDOW_SHARE = 0.8

# The default tail: this many tokens, but at most this share of the room.
TAIL_TOKENS = 8000
TAIL_SHARE = 0.15
# A tail is shortened to this share of the room; to the second if the caller gave its size.
MAX_TAIL_SHARE = 0.5
MAX_GIVEN_TAIL_SHARE = 0.9
# A first compaction without a budget keeps at most this share of the history.
FIRST_TAIL_SHARE = 0.25

# Cut depth. After a cut, once pages fill more than SHED_ABOVE of the space that is left for them,
# the oldest go until they fill SHED_TO. The rest of the space is what keeps the next turns cached.
SHED_ABOVE = 0.75
SHED_TO = 0.5

# A volume is sized so that its pages take this share of the room, within these bounds on its text.
VOLUME_SHARE = 0.25
LEAST_VOLUME_CAP_TOKENS = 60_000
MOST_VOLUME_TOKENS = 400_000
# One whose pages still take more than this is drawn without folds, and given up page by page.
MAX_FOLDED_SHARE = 0.5
# Turns between two that must stay in place are not worth a volume below this size.
MIN_VOLUME_TOKENS = 1500

# A result in the tail is drawn in place above this size, or above this share of the room.
HUGE_RESULT_TOKENS = 25_000
HUGE_RESULT_SHARE = 0.5

# The share of the room that one volume's screenshots and documents may take.
ATTACHMENT_SHARE = 0.25
# A volume's digest may take this share of its pages' tokens, or this many if that is more.
DIGEST_SHARE = 0.08
MIN_DIGEST_TOKENS = 200
# Past this share of the space, the text blocks of pageless volumes keep only the user's words.
# Past the second, the oldest of those words go too.
NOTES_SHARE = 0.2
WORDS_ABOVE = 0.9

# Left free for the caller's next screenshots: a fifth of the images, up to five, and some bytes.
SPARE_IMAGES = 5
SPARE_BYTES_SHARE = 0.1

# A system message that comes this often in one volume, numbers aside, is a running reminder.
# Only its newest copy stays; the others are drawn.
REMINDER_REPEATS = 5

# An older message of the user's that is longer than this keeps only its head and tail as text.
PASTE_CHARS = 4000
# An escape takes six characters, so prose with more than this share of them is better as text.
MAX_ESCAPED_SHARE = 0.1
