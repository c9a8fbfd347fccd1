"""SQuAD v1.1's exact match and F1, summed up for each technique."""

import math
import re
import statistics
import string
from collections import Counter
from collections.abc import Mapping, Sequence

from bench.squad.techniques import TaskKey
from snapcompact.calibration.answers import abstains
from snapcompact.calibration.scoring import Z_95, wilson

_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)
_ARTICLES = re.compile(r"\b(a|an|the)\b")
# Chinese has no spaces, so each character is a word. English is scored as SQuAD scores it.
_WORDS = re.compile(r"[\u4e00-\u9fff]|[^\s\u4e00-\u9fff]+")


def _words(answer: str) -> list[str]:
    return _WORDS.findall(_ARTICLES.sub(" ", answer.lower().translate(_NO_PUNCTUATION)))


def exact_match(given: str, accepted: Sequence[str]) -> bool:
    return not abstains(given) and any(_words(given) == _words(each) for each in accepted)


def f1(given: str, accepted: Sequence[str]) -> float:
    if abstains(given):
        return 0.0
    ours = Counter(_words(given))
    return max(
        2 * (ours & theirs).total() / (ours.total() + theirs.total() or 1)
        for theirs in (Counter(_words(each)) for each in accepted)
    )


def summarise(tasks: Sequence[TaskKey], answers: Mapping[str, str]) -> dict:
    """For the tasks of one technique."""
    marked = [
        (source_id, answers.get(name, ""), accepted)
        for task in tasks
        for name, (source_id, accepted) in task.answers.items()
    ]
    scores = [f1(given, accepted) for _, given, accepted in marked]
    exact = sum(exact_match(given, accepted) for _, given, accepted in marked)
    mean = statistics.fmean(scores)
    reach = Z_95 * statistics.stdev(scores) / math.sqrt(len(scores)) if len(scores) > 1 else 1
    return {
        "chunks": len(tasks),
        "questions": len(marked),
        "f1": round(mean, 4),
        "f1_interval": [round(max(0, mean - reach), 4), round(min(1, mean + reach), 4)],
        "exact_match": round(exact / len(marked), 4),
        "exact_match_interval": [round(end, 4) for end in wilson(exact, len(marked))],
        "unreadable": sum(abstains(given) for _, given, _ in marked),
        "source_chars": sum(task.source_chars for task in tasks),
        "estimated_text_tokens": sum(task.text_tokens for task in tasks),
        "image_tokens": sum(task.image_tokens for task in tasks),
        "f1_by_question": {
            each[0]: round(score, 3) for each, score in zip(marked, scores, strict=True)
        },
    }
