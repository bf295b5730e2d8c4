"""The page, in real Chromium."""

import csv
import io
import json
import os
import re
import shutil
import subprocess

import polars as pl
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.service import serve

PHONE, LAPTOP = {"width": 390, "height": 740}, {"width": 1366, "height": 650}
PASTED = "<b>x</b>,it's y\n1,2.1\n2,3.9\n3,6.2\n4,7.8\n5,10.1\n"
LINE = "a,b\n1,2.1\n2,3.9\n3,6.2\n4,7.8\n5,10.1\n"
OUTLIER = "x,y\n1,2.1\n2,3.9\n3,6.2\n4,7.8\n5,40\n6,12.1\n7,13.8\n8,16.2\n9,18.1\n10,19.9\n"
DATED = "day,n,used\n" + "".join(
    f"2026-01-{day:02},{day % 3},{50 + 2 * day + (-1) ** day / 4}\n" for day in range(1, 13)
)
YEARS = "2023,2024\n10,12\n20,25\n30,33\n40,47\n"
LONG = "x,y\n" + "".join(f"{i},{2 * i + i % 3}\n" for i in range(1, 61))
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update"]
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)


@pytest.fixture
def page(browser, service):
    errors = []
    clipboard = ["clipboard-read", "clipboard-write"]
    with browser.new_page(viewport=PHONE, permissions=clipboard) as page:
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda said: "Security Policy" in said.text and errors.append(said))
        page.goto(service.url)
        yield page
    assert errors == []


def paste(page, text):
    page.evaluate("text => navigator.clipboard.writeText(text)", text)
    page.locator("#data").press("ControlOrMeta+a")
    page.keyboard.press("ControlOrMeta+v")


def choose(page, content, name="a.csv"):
    file = {"name": name, "mimeType": "text/csv", "buffer": content}
    page.locator("#file").set_input_files(file)


def press(page, name):
    page.get_by_role("button", name=name).click()


def shows(page, selector, text):
    expect(page.locator(selector)).to_be_visible()
    expect(page.locator(selector)).to_contain_text(text)


def done(page):
    expect(page.get_by_role("status")).to_have_text("Done.")


def hold(page, path):
    """Keep the requests for a path waiting. The function returned lets them, and later ones, go."""
    held, holding = [], [True]
    page.route(f"**/{path}*", lambda route: held.append(route) if holding else route.continue_())

    def release():
        holding.clear()
        for route in held:
            route.continue_()

    return release


def saved(page, name):
    with page.expect_download() as download:
        press(page, name)
    return download.value.path().read_text()


def run_command(page, **how):
    press(page, "Copy the command")
    shows(page, "#copy-note", "Copied.")
    command = page.evaluate("navigator.clipboard.readText()")
    return subprocess.run(command, shell=True, capture_output=True, text=True, **how)


def curl_answer(page, **how):
    return json.loads(run_command(page, check=True, **how).stdout)


def numbers(page, selector):
    expect(page.locator(selector).first).to_be_visible()
    text = " ".join(page.locator(selector).all_inner_texts())
    return pytest.approx([float(each) for each in re.findall(r"-?[\d.]+", text)], rel=1e-5)


def tab_to(page, selector):
    for _ in range(60):
        if page.evaluate("selector => document.activeElement.matches(selector)", selector):
            return
        page.keyboard.press("Tab")
    pytest.fail(f"Tab never reaches {selector}")


def test_the_example_at_phone_width(page):
    press(page, "Load California schools")
    shows(page, "#equation", "score = 698.933 - 2.27981 * ratio")
    shows(page, "#decomposition", "144315")
    shows(page, "#inference", "Jackknife standard errors, over 420 rows.")
    expect(page.locator("#finding")).to_have_text(
        re.compile(r"^Where ratio is one unit higher, score is on average 2.28 lower.*the other\.$")
    )
    expect(page.locator("#verdicts dt")).to_have_count(3)
    expect(page.locator("#verdicts")).not_to_contain_text('"ordered"')
    done(page)
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    assert curl_answer(page)["n"] == 420
    page.get_by_label("Q-Q").check()
    expect(page.locator("#plot")).to_have_attribute("alt", "The qq plot of score on ratio")
    page.locator("#x").select_option("students")
    shows(page, "#equation", "* students")
    press(page, "Swap x and y")
    expect(page.locator("#equation")).to_have_text(re.compile(r"^students = .* \* score$"))


def test_all_by_keyboard_with_names_shown_as_typed(page):
    def use(selector, *keys):
        tab_to(page, selector)
        for key in keys:
            page.keyboard.press(key)

    use("#data")
    page.keyboard.type(PASTED.replace("\n4,", "\n3.5,\n4,"))
    use("#fit", "Enter")
    shows(page, "#error", "Line 5")
    use("#cures button", "Enter")
    shows(page, "#equation", "it's y = 0.05 + 1.99 * <b>x</b>")
    for selector in ("#coefficients", "#finding", "#preview", "#basis"):
        shows(page, selector, "<b>x</b>")
    expect(page.locator("b")).to_have_count(0)
    expect(page.locator("#output")).to_be_focused()
    use("[name=kind]", "ArrowRight")
    expect(page.locator("#plot")).to_have_attribute("alt", re.compile("residuals"))
    for selector in ("#save-plot", "#save-rows"):
        with page.expect_download():
            use(selector, "Enter")
    use("#ask-x", "3")
    shows(page, "#answer-x", "6.02")
    use("#ask-y", "8")
    shows(page, "#answer-y", "3.99497")
    use("#copy", "Enter")
    shows(page, "#copy-note", "Copied.")
    use("#swap", "Enter")
    shows(page, "#equation", "* it's y")
    use("summary", "Enter")
    use("#covariance", "ArrowDown")
    shows(page, "#inference", "HC1")
    expect(page.locator("#covariance")).to_be_focused()


def test_predictions_both_ways_are_the_services(page, post):
    fit = post("/v1/fit/csv?at=2.5&at_y=7", LINE)
    paste(page, LINE)
    page.get_by_label("Predict b where a is").fill("2.5")
    page.get_by_label("Estimate a where b is").fill("7")
    fields = ("predicted", "ci_lower", "ci_upper", "pi_lower", "pi_upper")
    assert [fit["prediction"][name][0] for name in fields] == numbers(page, "#answer-x dd")
    (found,) = fit["calibration"]["estimates"]
    assert [found["x"], found["lower"], found["upper"]] == numbers(page, "#answer-y dd")
    page.locator("#ask-x").fill("1,500")
    assert page.locator("#answer-x dd").count() == 0
    shows(page, "#answer-x", "is not a number")
    page.locator("#ask-x").fill("100")
    shows(page, "#answer-x", "outside the range")
    page.get_by_label("Log of y").check()
    page.locator("#ask-y").fill("-1")
    expect(page.locator("#answer-y")).to_have_text(re.compile("^A value that is not positive"))
    page.locator("#ask-y").fill("7")
    logged = post("/v1/fit/csv?at_y=7&y_transform=log", LINE)
    shows(page, "#equation", logged["equation"])
    shows(page, "#answer-y", f"{logged['calibration']['estimates'][0]['x']:.6g}")


def test_dates_in_a_chosen_unit(page, post):
    fit = post("/v1/fit/csv?x=day&y=used&time_unit=week&at_times=2026-02-01&at_y=90", DATED)
    paste(page, DATED)
    shows(page, "#finding", "a day")
    page.get_by_label("Unit of time").select_option("week")
    shows(page, "#finding", f"used rises {fit['coefficients']['slope']['estimate']:.4g} a week")
    page.get_by_label("Predict used where day is").fill("2026-02-01")
    shows(page, "#answer-x", f"{fit['prediction']['predicted'][0]:.6g}")
    page.locator("#ask-y").fill("90")
    for field in ("time", "lower_time", "upper_time"):
        shows(page, "#answer-y", fit["calibration"]["estimates"][0][field][:16].replace("T", " "))
    page.locator("#ask-x").fill("soon")
    shows(page, "#answer-x", "not a date")
    page.locator("#x").select_option("n")
    shows(page, "#finding", "Where n is one unit higher")
    expect(page.get_by_label("Unit of time")).to_be_hidden()


def test_weights_clusters_and_logs(page, post):
    rows = (f"{'abcd'[i % 4]},{1 + i % 3},{i},{3 * i + i * i % 7}\n" for i in range(1, 17))
    table = "site,w,x,y\n" + "".join(rows)
    query = "x=x&y=y&weights=w&clusters=site&x_transform=log"
    fit = post(f"/v1/fit/csv?{query}", table)
    paste(page, table)
    page.get_by_text("Options", exact=True).click()
    page.locator("#weights").select_option("w")
    page.locator("#clusters").select_option("site")
    page.get_by_label("Log of x").check()
    shows(page, "#equation", fit["equation"])
    shows(page, "#inference", "over 4 clusters")
    shows(page, "#basis", "Weights: w")
    assert curl_answer(page)["coefficients"] == fit["coefficients"]
    page.locator("#ask-x").fill("5")
    shows(page, "#answer-x", "Enter the weight")
    page.get_by_label("Weight of the new observation").fill("2")
    predicted = post("/v1/predict", {"model": fit["model"], "x": [5], "weights": [2]})
    shows(page, "#answer-x", f"{predicted['pi_upper'][0]:.6g}")


def test_a_plot_changed_while_drawing_belongs_to_the_same_data(page):
    press(page, "Load California schools")
    done(page)
    release = hold(page, "v1/plot")
    choose(page, LINE.encode())
    expect(page.get_by_role("status")).to_have_text("Drawing…")
    expect(page.locator("#plot")).to_be_hidden()
    page.get_by_label("Residuals").check()
    release()
    done(page)
    shows(page, "#equation", "b = 0.05 + 1.99 * a")
    assert "Residuals of b" in saved(page, "Download the plot")


def test_a_late_answer_for_older_data_is_not_shown(page):
    held = []
    page.route("**/v1/report", lambda route: held.append(route), times=1)
    with page.expect_request("**/v1/report"):
        press(page, "Load California schools")
    with page.expect_event("requestfailed", lambda request: request.url.endswith("report")):
        paste(page, LINE)
    done(page)
    held[0].continue_()
    shows(page, "#finding", "Where a is")


def test_an_edit_takes_the_results_away_and_refits(page):
    paste(page, LINE)
    done(page)
    release = hold(page, "v1/fit/csv")
    for key in ("ArrowLeft", "Backspace", "6"):
        page.keyboard.press(key)
    assert page.locator("#results").is_hidden()
    assert page.get_by_role("status").inner_text() != "Done."
    release()
    shows(page, "#equation", "b = -0.15 + 2.09 * a")


def test_an_option_is_shown_beside_the_result_and_reset_by_new_data(page):
    paste(page, "x;y\n1;1,5\n2;2,5\n3;3,75\n")
    page.get_by_text("Options", exact=True).click()
    page.locator("#decimal").select_option(",")
    page.get_by_text("Options", exact=True).click()
    shows(page, "#basis", "Decimal mark: Comma")
    paste(page, "x,y\n1,1.250\n2,2.375\n3,3.100\n")
    shows(page, "#equation", "+ 0.925 * x")
    expect(page.locator("#basis")).not_to_contain_text("Decimal")


def test_a_header_of_years_is_not_fitted(page):
    rows = ["Region, 2023, 2024", "N, 10, 12", "S, 20, 25", "E, 30, 33", "W, 40, 47", "C, 50, 52"]
    paste(page, "\n".join(rows))
    shows(page, "#basis", "n = 5")
    expect(page.locator("#preview thead th")).to_have_text(["1", "Region", "2023", "2024"])
    expect(page.locator("#preview tbody th")).to_have_text(["2", "3", "4", "5", "6"])


@pytest.mark.parametrize(
    ("text", "line"), [(OUTLIER, 6), ("# A note\n" + OUTLIER.replace("\n3,", "\n\n3,"), 8)]
)
def test_an_outlier_is_named_by_its_line(page, text, line):
    paste(page, text)
    shows(page, "#warnings", "“No large outliers” is suspect")
    shows(page, "#verdicts", f"Check line {line},")
    expect(page.locator("#verdicts")).not_to_contain_text(re.compile(r"rows? \d"))
    labels = re.findall(r">((?:row|line) \d+)<", saved(page, "Download the plot"))
    assert labels == [f"line {line}"]


def test_a_file_mended_on_disk(page, tmp_path):
    file = tmp_path / "it's mine.csv"
    file.write_text(LINE.replace("6.2", "6.2x"))
    os.utime(file, (0, 1e9))
    page.locator("#file").set_input_files(file)
    shows(page, "#error", "Line 4")
    file.write_text(LINE)
    page.locator("#fit").click()
    shows(page, "#error", "Choose it again.")
    with page.expect_file_chooser() as chooser:
        press(page, "Choose the file again")
    chooser.value.set_files(file)
    shows(page, "#equation", "1.99")
    shows(page, "#curl-needs", "the folder that holds it's mine.csv")
    assert curl_answer(page, cwd=tmp_path)["n"] == 5


@pytest.mark.parametrize(
    ("viewport", "text", "line", "cure", "outcome"),
    [
        (LAPTOP, LINE.replace("\n4,", "\n3.5,\n4,"), 5, "Drop rows with a missing value", "n = 5"),
        (PHONE, LONG.replace("\n40,81", "\n40,tbd"), 41, "Drop rows with “tbd”", "n = 59"),
        (PHONE, LINE + "Total,30.1\n", 7, "Read only lines 2-6", "n = 5"),
        (LAPTOP, LINE + "6,-9999\n", 7, "Drop rows with “-9999”", "n = 5"),
        (PHONE, YEARS, 1, "Line 1 is the header", "n = 4"),
        (LAPTOP, "x;y\n1;1.200\n2;2.500\n3;3.100\n", 2, "mark is a point", "0.95 higher"),
        (PHONE, "d,y\n01/02/2024,1\n02/02/2024,3\n03/02/2024,4\n", 2, "day/month", "1.5 a day"),
        (LAPTOP, "d,y\n20240130,1\n20240131,3\n20240201,4\n", 2, "year month day", "1.5 a day"),
    ],
    ids=["empty", "stray", "total", "nines", "header", "decimal", "dates", "digits"],
)
def test_a_refusal_is_in_view_marks_its_line_and_offers_its_cure(
    page, viewport, text, line, cure, outcome
):
    page.set_viewport_size(viewport)
    paste(page, text)
    shows(page, "#error", f"Line {line}")
    page.get_by_text("Options", exact=True).click()
    page.locator("#fit").evaluate("button => button.scrollIntoView({block: 'end'})")
    expect(page.get_by_role("alert")).not_to_be_in_viewport(ratio=1)
    page.locator("#fit").press("Enter")
    expect(page.get_by_role("alert")).to_be_in_viewport(ratio=1)
    expect(page.get_by_role("button", name=cure)).to_be_in_viewport(ratio=1)
    assert not re.search(r"=|_|%25|curl", page.locator("#problem").inner_text())
    expect(page.locator("#preview mark")).to_have_text(str(line))
    press(page, f"Edit line {line}")
    selected = "box => box.value.slice(box.selectionStart, box.selectionEnd)"
    assert page.locator("#data").evaluate(selected) == text.splitlines()[line - 1]
    press(page, cure)
    shows(page, "#results", outcome)


def test_a_refusal_with_no_proposal_offers_the_field(page):
    paste(page, "x,y")
    expect(page.get_by_role("alert")).to_have_text("The file has no second line.")
    paste(page, "x~y\n1~2\n2~3\n3~7\n")
    page.locator("#problem").get_by_label("Separator").fill("tilde")
    page.keyboard.press("Enter")
    shows(page, "#error", "Give tab, space, or one character")
    page.locator("#problem").get_by_label("Separator").fill("~")
    page.keyboard.press("Enter")
    shows(page, "#equation", "2.5 * x")


def test_a_log_of_zero_offers_to_drop_the_log(page):
    paste(page, "a,b\n0,2\n1,3\n2,7\n")
    page.get_by_label("Log of x").check()
    shows(page, "#error", 'Line 2, column "a"')
    expect(page.locator("#error")).not_to_contain_text("x_transform")
    page.locator("#problem").get_by_label("Log of x").uncheck()
    press(page, "Apply")
    shows(page, "#equation", "2.5 * a")


def test_a_typed_table_counts_its_rows_from_one(page):
    parquet = io.BytesIO()
    pl.DataFrame({"a": [1, 2, 4, 8], "b": [2, None, 7, 9]}).write_parquet(parquet)
    choose(page, parquet.getvalue(), "a.parquet")
    shows(page, "#error", 'Line 2, column "b"')
    press(page, "Drop rows with a missing value")
    shows(page, "#warnings", "line 2.")


def test_a_refusal_replaces_the_results(page):
    press(page, "Load California schools")
    done(page)
    choose(page, "coût;y\n1;1.200\n2;2.500\n3;3.100\n".encode("cp1252"))
    shows(page, "#error", "Line 2")
    expect(page.locator("#results")).to_be_hidden()
    press(page, "The decimal mark is a comma")
    shows(page, "#equation", "950 * coût")


def test_dropped_rows_are_counted_named_and_kept_in_the_download(page):
    paste(page, "x,y\n1,2\n2,\n\n3,6\n4,NA\n5,11\n6,12\n")
    press(page, "Drop rows with a missing value")
    shows(page, "#warnings", "Dropped 2 rows with a missing value: lines 3, 6.")
    rows = list(csv.DictReader(saved(page, "Download predicted values").splitlines()))
    assert [row["line"] for row in rows] == ["2", "3", "5", "6", "7", "8"]
    sums = [row["predicted"] and float(row["predicted"]) + float(row["residual"]) for row in rows]
    assert sums == pytest.approx([2, "", 6, "", 11, 12])


def test_the_plots_text_can_be_read_on_a_phone(page):
    def smallest_text():
        svg = saved(page, "Download the plot")
        scale = page.locator("#plot").bounding_box()["width"]
        scale /= float(re.search(r'viewBox="0 0 ([\d.]+)', svg)[1])
        return scale * min(map(float, re.findall(r"font-size: ([\d.]+)px", svg)))

    page.set_viewport_size(LAPTOP)
    paste(page, OUTLIER)
    done(page)
    with page.expect_response("**/v1/plot*"):
        page.set_viewport_size(PHONE)
    done(page)
    assert smallest_text() >= 11
    page.reload()
    done(page)
    assert smallest_text() >= 11


def test_a_column_that_starts_with_a_missing_value_is_offered(page):
    paste(page, "id,km,cost\n1,10,n.a.\n2,20,5\n3,35,7\n4,50,9.5\n")
    press(page, "Drop rows with a missing value")
    shows(page, "#basis", "cost on km")


def test_a_slow_request_can_be_cancelled(page):
    release = hold(page, "v1/fit/csv")
    with page.expect_request("**/v1/fit/csv*"):
        paste(page, LINE)
    with page.expect_event("requestfailed"):
        page.get_by_role("button", name="Cancel").press("Enter")
    shows(page, "#status", "Cancelled.")
    release()
    expect(page.locator("#results")).to_be_hidden()
    expect(page.locator("#problem")).to_be_hidden()
    page.keyboard.press("Enter")
    shows(page, "#equation", "1.99")


def test_a_very_large_paste_is_a_file(page, tmp_path):
    text = "x,y\n" + "".join(f"{i % 997},{i % 991}\n" for i in range(20_000))
    paste(page, text)
    shows(page, "#basis", "n = 20,000")
    expect(page.locator("#data")).to_have_value("")
    shows(page, "#curl-needs", "Save the pasted data as data.csv")
    (tmp_path / "data.csv").write_text(text)
    assert curl_answer(page, cwd=tmp_path)["n"] == 20_000


def test_a_stray_key_does_not_drop_a_dropped_file(page):
    files = page.evaluate_handle(
        "text => { const t = new DataTransfer(); t.items.add(new File([text], 'a')); return t }",
        LINE,
    )
    page.dispatch_event("#data", "drop", {"dataTransfer": files})
    done(page)
    page.locator("#data").press("k")
    page.locator("#fit").click()
    shows(page, "#equation", "1.99")
    paste(page, OUTLIER)
    shows(page, "#basis", "n = 10")
    press(page, "Load California schools")
    press(page, "Remove the file")
    expect(page.locator("#data")).to_be_editable()
    expect(page.locator("#results")).to_be_hidden()


@pytest.mark.parametrize("source", ["paste", "file"])
def test_back_keeps_the_work(page, tmp_path, source):
    if source == "paste":
        paste(page, LINE)
    else:
        (tmp_path / "a.csv").write_text(LINE)
        page.locator("#file").set_input_files(tmp_path / "a.csv")
    page.get_by_label("Log of x").check()
    page.locator("#ask-x").fill("2")
    shows(page, "#answer-x", "b at 2")
    before = page.locator("#answer-x").inner_text()
    page.get_by_role("link", name="API reference").click()
    page.wait_for_url("**/docs")
    page.go_back()
    expect(page.locator("#answer-x")).to_have_text(before, use_inner_text=True)
    expect(page.get_by_label("Log of x")).to_be_checked()


def test_a_file_too_large_to_keep_is_asked_for_again(page):
    release = hold(page, "v1/columns/csv")
    choose(page, b"x,y\n" + b"1,2\n" * 1_100_000)
    expect(page.get_by_role("status")).to_have_text("Fitting…")
    press(page, "Cancel")
    release()
    page.reload()
    shows(page, "#error", "a.csv could not be kept")


def test_the_command_carries_any_text_as_text(page, tmp_path):
    paste(page, "$(touch a) 100%\\n\tit's `touch b`!\n1\t2\n2\t3\n3\t7\n")
    done(page)
    assert "\t" not in page.locator("#curl").text_content()
    assert curl_answer(page, cwd=tmp_path)["equation"] == page.locator("#equation").text_content()
    assert list(tmp_path.iterdir()) == []


def test_with_a_token_behind_a_prefix(page):
    with serve(api_keys="sesame", root_path="/stats") as locked:
        page.goto(f"{locked.url}/stats/")
        page.locator("#example").click()
        shows(page, "#error", "needs an API token")
        expect(page.get_by_label("API token")).to_be_focused()
        page.keyboard.type("barley\n")
        shows(page, "#error", "not one of this service's")
        page.get_by_label("API token").fill("sesame")
        page.keyboard.press("Enter")
        shows(page, "#equation", "698.933")
        kept = page.evaluate("JSON.stringify([location.href, history.state])")
        assert "sesame" not in kept + page.content()
        shows(page, "#curl-needs", "TOKEN")
        assert "your API token" in run_command(page, env=os.environ | {"TOKEN": ""}).stderr
        assert curl_answer(page, env=os.environ | {"TOKEN": "sesame"})["n"] == 420


def test_the_api_reference_runs_its_example(service, page):
    page.goto(f"{service.url}/docs")
    page.locator("#operations-fit-fit .opblock-summary-control").click()
    expect(page.locator("textarea")).to_contain_text("10.1")
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text("2.03429 * x")
