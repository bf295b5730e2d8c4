"""The page, in real Chromium."""

import json
import shutil
import subprocess

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.service import serve

PASTED = "<b>x</b>,it's y\n1,2.1\n2,3.9\n3,6.2\n4,7.8\n5,10.1\n"
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update"]
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)


@pytest.fixture
def page(browser):
    errors = []
    with browser.new_page(viewport={"width": 360, "height": 740}) as page:
        page.on("pageerror", lambda error: errors.append(error))
        yield page
    assert errors == []


def curl_answer(page):
    command = page.locator("#curl").text_content()
    return json.loads(subprocess.run(command, shell=True, capture_output=True, check=True).stdout)


def test_the_example_at_phone_width(service, page):
    page.goto(service.url)
    page.get_by_role("button", name="Load California schools").click()
    expect(page.locator("#equation")).to_have_text("score = 698.933 - 2.27981 * ratio")
    expect(page.locator("#decomposition")).to_contain_text("144315")
    expect(page.locator("#verdicts dt")).to_have_count(3)
    expect(page.locator("#plot")).to_have_js_property("naturalWidth", 768)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert curl_answer(page)["n"] == 420
    page.get_by_label("Q-Q").check()
    expect(page.locator("#plot")).to_have_attribute("alt", "The qq plot of score on ratio")
    page.locator("#x").select_option("students")
    expect(page.locator("#equation")).to_contain_text("* students")


def test_by_keyboard_with_names_shown_as_typed(service, page):
    page.goto(service.url)
    page.keyboard.press("Tab")
    page.keyboard.press("Tab")
    page.keyboard.type(PASTED)
    for key in ["Tab"] * 4 + ["Enter"]:
        page.keyboard.press(key)
    expect(page.locator("#equation")).to_have_text("it's y = 0.05 + 1.99 * <b>x</b>")
    expect(page.locator("#coefficients")).to_contain_text("<b>x</b>")
    expect(page.locator("b")).to_have_count(0)
    assert curl_answer(page)["equation"] == page.locator("#equation").text_content()


def test_an_error_replaces_the_results_and_an_option_mends_it(service, page):
    page.goto(service.url)
    page.locator("#example").click()
    expect(page.locator("#results")).to_be_visible()
    content = "coût;y\n1;1.200\n2;2.500\n3;3.100\n".encode("cp1252")
    page.locator("#file").set_input_files(
        {"name": "a.csv", "mimeType": "text/csv", "buffer": content}
    )
    expect(page.get_by_role("alert")).to_contain_text("line 2")
    expect(page.locator("#results")).to_be_hidden()
    page.locator("#decimal").select_option(",")
    expect(page.locator("#equation")).to_contain_text("950 * coût")


def test_a_dropped_file_is_read(service, page):
    page.goto(service.url)
    files = page.evaluate_handle(
        "text => { const t = new DataTransfer(); t.items.add(new File([text], 'a')); return t }",
        PASTED,
    )
    page.dispatch_event("#data", "drop", {"dataTransfer": files})
    expect(page.locator("#equation")).to_contain_text("1.99")


def test_with_a_token_behind_a_prefix(page):
    with serve(api_keys="sesame", root_path="/stats") as locked:
        page.goto(f"{locked.url}/stats/")
        page.locator("#example").click()
        page.get_by_label("API token").fill("sesame")
        page.keyboard.press("Enter")
        expect(page.locator("#equation")).to_contain_text("698.933")
        assert "sesame" not in page.locator("#curl").text_content()


def test_the_api_reference_runs_its_example(service, page):
    page.goto(f"{service.url}/docs")
    page.locator("#operations-fit-fit .opblock-summary-control").click()
    expect(page.locator("textarea")).to_contain_text("10.1")
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text("2.03429 * x")
