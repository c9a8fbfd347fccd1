"""What is given up, and what the report says of it."""

import pytest

from tests.compaction.talk import TASK, compact, loop, omitted, request, rounds, say, user_text
from tests.support.histories import filler


@pytest.mark.parametrize("rounds_after_paste", [0, 3])
def test_an_old_request_that_could_never_fit_costs_later_ones_nothing(rounds_after_paste):
    def exchange(prompt):
        return [say("anthropic", "Done.", "assistant"), say("anthropic", prompt)]

    messages = [say("anthropic", TASK), *rounds(10), *exchange(filler(99, 100_000))]
    messages += [*rounds(rounds_after_paste, first=10), *exchange("Go on."), *rounds(5, first=20)]
    result = compact(request(messages), budget_tokens=30_000)
    assert TASK in user_text(result.request)
    assert omitted(result.report, "user's words") == []


@pytest.mark.parametrize(
    ("options", "why"),
    [({"model": "gpt-4o-mini"}, "cost more than the text"), ({"max_images": 0}, "did not fit")],
)
def test_the_reason_says_when_no_page_is_shown(options, why):
    report = compact(loop(30, "openai-chat"), budget_tokens=10_000, **options).report
    assert report.pages == 0
    assert "left out" in report.reason
    assert why in report.reason
