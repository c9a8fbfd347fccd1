"""The expected figures are the vendors' worked examples and bills that others have published."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from snapcompact.models import all_profiles, profile_for

STANDARD, HIGH = "claude-haiku-4-5", "claude-fable-5"


@pytest.mark.parametrize(
    ("model", "size", "detail", "tokens"),
    [
        (STANDARD, (1000, 1000), None, 1296),
        (HIGH, (1000, 1000), None, 1296),
        (STANDARD, (1920, 1080), None, 1560),
        (HIGH, (1920, 1080), None, 2691),
        (STANDARD, (3840, 2160), None, 1560),
        (HIGH, (3840, 2160), None, 4784),
        (STANDARD, (1568, 1568), None, 1521),
        (HIGH, (1568, 1568), None, 3136),
        (HIGH, (1932, 1932), None, 4761),
        ("gpt-5.5", (1024, 1024), "high", 1229),
        ("gpt-5.5", (2048, 2048), "high", 3000),
        ("gpt-5.6-sol", (4000, 3000), "original", 14100),
        ("gpt-5.5", (4000, 3000), "original", 11868),
        ("gpt-5.5", (1568, 1568), "high", 2882),
        ("gpt-5.5", (4000, 3000), None, 11868),
        ("gpt-5.5", (4000, 3000), "auto", 11868),
        ("gpt-5.4", (2048, 2048), "auto", 3000),
        ("gpt-5.5", (2048, 2048), "low", 308),
        ("gpt-4.1-mini", (1024, 1024), "high", 1659),
        ("gpt-4o", (1024, 1024), "high", 765),
        ("gpt-4o", (2048, 4096), "high", 1105),
        ("gpt-4o", (2048, 4096), "low", 85),
        ("gpt-4o-mini", (1024, 1024), "high", 25501),
        ("gpt-5.1", (1024, 1024), "high", 630),
        ("gemini-3.6-flash", (100, 100), None, 1089),
        ("gemini-3.6-flash", (2048, 2048), None, 1089),
        ("gemini-3.6-flash", (1568, 728), None, 1078),
        ("gemini-3.6-flash", (768, 1932), None, 1113),
        ("gemini-3.6-flash", (4096, 512), None, 1034),
        ("gemini-3.6-flash", (512, 512), "MEDIA_RESOLUTION_LOW", 256),
        ("gemini-2.0-flash", (384, 384), None, 258),
        ("gemini-2.0-flash", (960, 540), None, 1548),
        ("gemini-2.5-pro", (960, 540), None, 2048),
        ("qwen2.5-vl", (1008, 1008), None, 1296),
        ("qwen3-vl", (1024, 1024), None, 1024),
    ],
)
def test_worked_examples(model, size, detail, tokens):
    assert profile_for(model).image_tokens(*size, detail=detail) == tokens


def test_grok_is_billed_a_little_over_its_one_published_bill():
    assert 748 <= profile_for("grok-4.5").image_tokens(764, 980) <= 748 * 1.05


@pytest.mark.parametrize(
    ("model", "size", "seen"),
    [
        (STANDARD, (1920, 1080), (1456, 819)),
        (STANDARD, (1568, 1568), (1092, 1092)),
        (HIGH, (3840, 2160), (2576, 1449)),
        ("gpt-4o", (2048, 4096), (768, 1536)),
        ("qwen2.5-vl", (1000, 1000), (1008, 1008)),
        ("qwen3-vl", (1120, 32), (1536, 64)),
    ],
)
def test_resizing(model, size, seen):
    assert profile_for(model).resized(*size) == seen


@pytest.mark.parametrize(
    ("model", "detail", "width", "height"),
    [
        (STANDARD, None, 1568, 784),
        (STANDARD, None, 1092, 1092),
        (HIGH, None, 2576, 1456),
        (HIGH, None, 1932, 1932),
        ("gpt-5.5", "high", 1600, 1600),
        ("gpt-5.4", "original", 3200, 3200),
        ("gpt-5.5", "original", 3200, 3200),
        ("gpt-4o", "high", 768, 2048),
        ("qwen2.5-vl", None, 3584, 3584),
        ("qwen3-vl", None, 4096, 4096),
        ("kimi-k2.5", None, 1792, 1792),
        ("glm-5.3-flash", None, 2492, 2492),
    ],
)
def test_largest_unresized_images(model, detail, width, height):
    profile = profile_for(model)
    larger = width + profile.patch_px, height + profile.patch_px
    assert profile.resized(width, height, detail=detail) == (width, height)
    assert profile.resized(*larger, detail=detail) != larger


@pytest.mark.parametrize("profile", all_profiles(), ids=lambda profile: profile.name)
def test_no_trimmed_page_is_resized_or_dearer_than_a_full_one(profile):
    width, full = profile.page_width_px, profile.page_height_px
    for height in range(profile.min_page_height_px, full + 1, profile.patch_px):
        assert profile.resized(width, height) == (width, height)
        assert profile.image_tokens(width, height) <= profile.image_tokens(width, full)
    assert max(width, full) <= (profile.many_images_max_edge_px or 2048)


def test_the_unknown_models_page_is_resized_by_no_known_vendor():
    unknown = profile_for("mystery")
    page = unknown.page_width_px, unknown.page_height_px
    assert {profile.resized(*page) for profile in all_profiles()} == {page}


def test_no_page_holds_more_pixels_a_token_on_a_tile_model():
    profile = profile_for("gpt-4o")
    sizes = [(w, h) for w in range(32, 2049, 32) for h in range(32, 2049, 32)]
    rates = {s: s[0] * s[1] / profile.image_tokens(*s) for s in sizes if profile.resized(*s) == s}
    assert rates[profile.page_width_px, profile.page_height_px] == max(rates.values())


@given(st.sampled_from(all_profiles()), st.integers(0, 2**32), st.integers(0, 2**32))
def test_any_size_in_a_callers_image_header_has_a_price(profile, width, height):
    assert profile.image_tokens(width, height) > 0
    assert min(profile.resized(width, height)) > 0
