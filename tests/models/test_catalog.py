import pytest

from snapcompact.errors import InvalidInputError
from snapcompact.models import DEFAULT_MODEL, all_profiles, profile_for
from snapcompact.models.prices import price
from snapcompact.renderer import STYLES


@pytest.mark.parametrize(
    ("model", "family"),
    [
        (None, DEFAULT_MODEL),
        ("claude-fable-5-20260609", "claude-fable-5"),
        ("claude-fable-5[1m]", "claude-fable-5"),
        ("claude-mythos-5-2", "claude-fable-5-1"),
        ("anthropic/claude-opus-4.8", "claude-opus-5"),
        ("us.anthropic.claude-opus-4-5-20251101-v1:0", "claude-haiku-4-5"),
        ("claude-sonnet-4-6@20260217", "claude-sonnet-4-6"),
        ("claude-opus-4-20250514", "claude-haiku-4-5"),
        ("claude-3-5-sonnet-latest", "claude-haiku-4-5"),
        ("claude-opus-7", "claude-opus-5-5"),
        ("claude-sonata-1", "claude"),
        ("gpt-5-2025-08-07", "gpt-5.1"),
        ("gpt-5.2-2025-12-11", "gpt-5.2"),
        ("gpt-5.9", "gpt"),
        ("OpenAI/GPT-6.2-sol", "gpt-6-astra"),
        ("ft:gpt-4o-mini-2024-07-18:acme::abc", "gpt-4o-mini"),
        ("gpt-4-0613", "gpt-oss"),
        ("gpt-oss:20b", "gpt-oss"),
        ("models/gemini-4-argon", "gemini-3.5-flash"),
        ("gemini-flash-latest", "gemini-3.5-flash"),
        ("gemini-2.5-pro", "gemini-2.5-flash"),
        ("gemini/gemma-3-27b-it", "unknown"),
        ("Qwen/Qwen2.5-VL-7B-Instruct", "qwen2.5-vl"),
        ("qwen3.5-27b-claude-fable-5-distilled", "qwen3-vl"),
    ],
)
def test_names(model, family):
    assert profile_for(model).family == family


def test_only_the_strongest_readers_get_small_type():
    styles = {profile.name: profile.style for profile in all_profiles()}
    assert set(styles.values()) <= set(STYLES)
    assert {name: style for name, style in styles.items() if style != "large"} == {
        "claude-fable-5": "dense",
        "claude-fable-5-1": "dense",
    }


def test_an_unknown_model_gets_low_limits():
    profile = profile_for("mystery-1")
    assert (profile.name, profile.known, profile.max_images) == ("mystery-1", False, 5)


@pytest.mark.parametrize("model", ["o3-mini", "gpt-3.5-turbo", "deepseek-reasoner"])
def test_text_only_models(model):
    assert not profile_for(model).vision


def test_thinking_is_bound_from_fable_5_1_and_the_5_5_models_on():
    bound = ["fable-5-1", "mythos-5-2", "opus-5-5", "opus-5-6", "sonnet-5-5", "haiku-5-5", "opus-6"]
    free = ["fable-5", "mythos-5", "opus-5", "sonnet-5", "opus-4-8", "haiku-4-5"]
    assert [m for m in bound + free if profile_for(f"claude-{m}").binds_thinking] == bound


@pytest.mark.parametrize(
    ("model", "route", "max_images"),
    [
        ("gpt-5.5", None, 64),
        ("gpt-5.5", "azure", 50),
        ("azure/gpt-5.5", None, 50),
        ("eu.anthropic.claude-fable-5", None, 20),
        ("eu.anthropic.claude-fable-5", "bedrock-invoke", 100),
        ("mystery", "openrouter", 5),
    ],
)
def test_routes_only_lower_limits(model, route, max_images):
    assert profile_for(model, route=route).max_images == max_images


def test_an_unknown_route_lists_the_known_ones():
    with pytest.raises(InvalidInputError, match="azure, bedrock"):
        profile_for("gpt-5.5", route="asure")


def test_a_users_file_changes_and_adds_models_and_routes(tmp_path):
    file = tmp_path / "models.toml"
    text = """
        [models."claude-opus-5"]
        style = "clear"
        [models."qwen3-vl*"]
        max_images = 40
        [models.house]
        like = "gpt-5.5"
        window_tokens = 64000
        [routes.office]
        max_images = 10
    """
    file.write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))

    def find(model, **options):
        return profile_for(model, models_file=file, **options)

    assert find("anthropic/claude-opus-5-20260701").style == "clear"
    assert "your models file" in find("claude-opus-5").evidence
    assert find("claude-opus-5-5").style == "large"
    assert find("Qwen/Qwen3-VL-8B-Instruct").max_images == 40
    assert (find("house").patch_px, find("house").window_tokens) == (32, 64000)
    assert find("house", route="office").max_images == 10
    assert find("gpt-5.5") == profile_for("gpt-5.5")
    assert all_profiles(models_file=file)[-1].name == "house"

    file.write_text('[models."claude-opus-5"]\nstyle = "compact"')
    assert find("claude-opus-5").style == "compact"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (None, "No such file"),
        ("[models", "at end of document"),
        ("style = 'large'", "only"),
        ("[models.claude-opus-5]\nstyel = 'large'", "styel no such setting"),
        ("[models.claude-opus-5]\nmax_images = 'many'", "max_images"),
        ("[models.claude-opus-5]\npatch_px = 0", "positive"),
        ("[models.claude-opus-5]\npage_width_px = 1000", "multiples"),
        ("[models.claude-opus-5]\npage_width_px = 2800", "would resize"),
        ("[models.claude-opus-5]\nbilling = [{rule = 'free'}]", "billing.0.rule"),
        ("[models.claude-opus-5]\nlike = 'nothing'", "like"),
        ("[models.gpt-5.5]\nstyle = 'clear'", "quotes"),
    ],
)
def test_a_bad_file_gets_one_line_naming_the_cause(tmp_path, text, cause):
    file = tmp_path / "models.toml"
    if text:
        file.write_text(text)
    with pytest.raises(InvalidInputError, match=cause) as caught:
        profile_for("claude-opus-5", models_file=file)
    assert "\n" not in str(caught.value)


def test_prices():
    tokens = {"input_tokens": 1000, "output_tokens": 100}
    cached = {"cache_read_tokens": 10_000, "cache_write_tokens": 2000}
    assert price("claude-fable-5", **tokens, **cached) == pytest.approx(0.05)
    assert price("openrouter/anthropic/claude-opus-4.8", **tokens) == pytest.approx(0.0075)
    assert price("claude-mythos-5-1", **tokens) == price("claude-fable-5-1", **tokens)
    assert price("models/gemini-3.1-pro-preview", **tokens) == pytest.approx(0.0032)
    assert price("gpt-5.5", input_tokens=400_000) == pytest.approx(4.0)  # doubles past 272k
    assert price("mystery", **tokens) is None
