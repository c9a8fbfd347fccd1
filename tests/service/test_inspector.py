"""The inspector in headless Chromium."""

import json
import re

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.service.samples import TEXT, compact, conversation, service
from tests.support.needs import program

MARKUP = (
    "<script>window.ran = 1</script><img src=x onerror='window.ran = 1'></code></textarea>"
    "<svg onload=window.ran=1><a href=javascript:window.ran=1>link</a>"
)

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"))


@pytest.fixture
def page(browser):
    """Fails the test on a script error, a breach of the policy or a request to another host."""
    page, faults = browser.new_page(), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda line: "Failed to load" in line.text or faults.append(line.text))
    local = ("http://127.0.0.1:", "data:")
    page.on("request", lambda request: request.url.startswith(local) or faults.append(request.url))
    yield page
    page.close()
    assert faults == []


def paste(page, text):
    page.fill("#source", text)
    page.click("#draw")


def drop(page, content):
    script = """content => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([content], "<b>session.json"));
        document.dispatchEvent(new DragEvent("drop", {dataTransfer, cancelable: true}));
    }"""
    page.evaluate(script, content)


def test_pages_at_true_size_with_zoom_grid_and_row_text(http, page):
    page.goto(http.url)
    paste(page, TEXT)
    expect(page.locator("#saving")).to_contain_text("% fewer")
    expect(page.locator("#prices tr")).to_have_count(3)
    image = page.locator("#image")
    size = image.evaluate("i => i.decode().then(() => [i.naturalWidth, i.naturalHeight])")
    assert [round(image.bounding_box()[side]) for side in ("width", "height")] == size

    image.hover(position={"x": 5, "y": 3})
    expect(page.locator("#row-text")).to_contain_text("first line")
    page.select_option("#zoom", "2")
    page.check("#grid")
    expect(page.locator("#patches")).to_be_visible()
    assert round(page.locator("#patches").bounding_box()["width"]) == 2 * size[0]
    page.locator("#viewport").press("ArrowDown")
    expect(page.locator("#row-label")).to_have_text(re.compile("Row [12]"))

    page.select_option("#style", "large")
    expect(page.locator("#verdict")).to_contain_text("style large")

    paste(page, " ")
    expect(page.locator("#error")).to_contain_text("empty")
    expect(page.locator("#result")).to_be_hidden()


def test_a_dropped_request_shows_each_turns_fate_and_is_not_stored(page):
    with service() as http:
        page.set_viewport_size({"width": 390, "height": 800})
        page.goto(http.url)
        page.fill("[name=keep_recent_tokens]", "100")
        drop(page, "\ufeff" + json.dumps(conversation()))
        expect(page.locator("#turns tr")).to_have_count(17)
        expect(page.locator("#turns .fate").last).to_have_text("kept")
        page.locator("#turns tr").nth(6).get_by_role("button").first.click()
        expect(page.locator("#row-text .mark", has_text="#7 result")).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") == 390
        assert not http.context.settings.data_dir.exists()


def test_markup_stays_text(http, page):
    request = conversation(result=f"{MARKUP}\n{TEXT}") | {"model": "claude-fable-5<img src=x>"}
    compact(http, request)
    page.goto(http.url)
    page.fill("[name=keep_recent_tokens]", "100")
    drop(page, json.dumps(request))
    expect(page.locator("#priced-model")).to_have_text(request["model"])
    paste(page, MARKUP)
    expect(page.locator("#verdict")).to_contain_text("on 1 page")
    page.locator("#image").hover(position={"x": 5, "y": 3})
    expect(page.locator("#row-text")).to_contain_text("<script>window.ran = 1</script><img")
    page.click("#recent-tab")
    expect(page.locator("#events tr").first).to_contain_text(request["model"])
    assert page.evaluate("[window.ran, document.querySelectorAll('img, svg').length]") == [None, 1]


def test_the_key_is_asked_for_and_never_put_in_a_url(page):
    with service(api_key="the-key") as http:
        compact(http, headers={"X-Snapcompact-Key": "the-key"})
        urls = []
        page.on("request", lambda request: urls.append(request.url))
        page.goto(f"{http.url}/#recent")
        page.fill("#key", "wrong")
        page.press("#key", "Enter")
        expect(page.locator("#error")).to_contain_text("not accepted")
        expect(page.locator("#events tr")).to_have_count(0)
        page.fill("#key", "the-key")
        page.press("#key", "Enter")
        expect(page.locator("#events tr")).to_contain_text(["≈ $"])
        expect(page.locator("#key-form")).to_be_hidden()
        assert not any("the-key" in url for url in urls)
