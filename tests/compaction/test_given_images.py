"""Images that come with a request and do not suit its model."""

import pytest

import snapcompact
from tests.compaction.talk import MODELS, image, request, rounds, say
from tests.support.histories import filler, png_base64

LIMIT = 5_000_000
PLACES = {"left alone": {"budget_tokens": 150_000}, "tail": {}, "archive": {}}


def warnings_of(blocks, place, api="anthropic", **options):
    """The blocks are turn 3. The answer is sent again, and must give the same warnings."""
    prompt = {"role": "user", "parts" if api == "gemini" else "content": blocks}
    later = rounds(20, api) if place == "archive" else []
    history = [say(api, "Hi."), say(api, filler(1, 60_000), "assistant"), prompt, *later]
    options |= PLACES[place]
    first = snapcompact.compact(request(history, api), **options)
    assert (first.report.turns[2].fate == "drawn") == (place == "archive")
    assert snapcompact.compact(first.request, **options).report.warnings == first.report.warnings
    return first.report.warnings


def padded_image(chars):
    return image(png_base64().rstrip("=").ljust(chars, "A"))


@pytest.mark.parametrize("place", PLACES)
def test_an_image_over_the_routes_limit_is_named(place):
    options = {"route": "bedrock", "max_request_bytes": 10 * LIMIT}
    (warning,) = warnings_of([padded_image(LIMIT + 4)], place, **options)
    assert "turn 3" in warning
    assert str(LIMIT) in warning
    assert warnings_of([padded_image(LIMIT)], place, **options) == []


@pytest.mark.parametrize("place", PLACES)
def test_pages_of_a_text_that_another_model_resizes_are_named(place):
    blocks = snapcompact.render(filler(2, 30_000), model="claude-fable-5").blocks
    (warning,) = warnings_of(blocks, place, model="claude-haiku-4-5")
    assert "turn 3" in warning
    assert "resizes" in warning


@pytest.mark.parametrize("api", MODELS)
def test_pages_for_this_model_are_not(api):
    blocks = snapcompact.render(filler(2, 30_000), model=MODELS[api], api=api).blocks
    assert warnings_of(blocks, "left alone", api, model=MODELS[api]) == []


def test_a_screenshot_beside_pages_may_be_resized():
    blocks = snapcompact.render(filler(2, 3000), model="claude-haiku-4-5").blocks
    screenshot = image(png_base64(1900, 1900))
    assert warnings_of([*blocks, screenshot], "left alone", model="claude-haiku-4-5") == []
