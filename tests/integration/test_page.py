"""The page, in real Chromium."""

import csv
import html
import io
import itertools
import json
import os
import re
import shutil
import subprocess

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect, sync_playwright
from scipy import stats

from tests.service import ROOT, serve

PHONE, LAPTOP = {"width": 390, "height": 740}, {"width": 1366, "height": 650}
PASTED = "<b>x</b>,it's y\n1,2.1\n2,3.9\n3,6.2\n4,7.8\n5,10.1\n"
LINE = "a,b\n1,2.1\n2,3.9\n3,6.2\n4,7.8\n5,10.1\n"
OUTLIER = "x,y\n1,2.1\n2,3.9\n3,6.2\n4,7.8\n5,40\n6,12.1\n7,13.8\n8,16.2\n9,18.1\n10,19.9\n"
DATED = "day,n,used\n" + "".join(
    f"2026-01-{day:02},{day % 3},{50 + 2 * day + (-1) ** day / 4}\n" for day in range(1, 13)
)
YEARS = "2023,2024\n10,12\n20,25\n30,33\n40,47\n"
LONG = "x,y\n" + "".join(f"{i},{2 * i + i % 3}\n" for i in range(1, 61))
DISKS = (ROOT / "examples" / "disks.csv").read_text()
CLASSES = "class,hours,score\n" + "".join(
    f"{label},{hours + 4 * i},{90 - 38 * i + 3 * hours + (hours + i) % 3}\n"
    for i, label in enumerate(["A", "<b>B</b>", 'C "late"'])
    for hours in range(1, 6)
)
CLOCK = "t,temp\n08:00,12.1\n08:30,13.4\n09:00,13.9\n09:30,15.6\n10:00,16.2\n10:30,17.7\n"
API_TERMS = re.compile(r'=|_|%25|curl|/v1|\bSend\b|": (true|false|"drop")')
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
    shows(page, "#inference", "Jackknife standard errors, from leaving out each of 420 rows")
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
    page.locator("#ask-x").fill("1.5.0")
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
    fit = post("/v1/fit/csv?x=day&y=used&time_unit=week&at_times=2026-01-05&at_y=60", DATED)
    paste(page, DATED)
    shows(page, "#finding", "a day")
    page.get_by_label("Unit of time").select_option("week")
    shows(page, "#finding", f"used rises {fit['coefficients']['slope']['estimate']:.4g} a week")
    page.get_by_label("Predict used where day is").fill("2026-01-05")
    shows(page, "#answer-x", f"{fit['prediction']['predicted'][0]:.6g}")
    page.locator("#ask-y").fill("60")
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
    shows(page, "#inference", "each of 4 clusters")
    shows(page, "#basis", "Weights: w")
    assert curl_answer(page)["coefficients"] == fit["coefficients"]
    page.locator("#ask-x").fill("5")
    shows(page, "#answer-x", "Enter the weight")
    page.get_by_label("Weight of the new observation").fill("2")
    predicted = post("/v1/predict", {"model": fit["model"], "x": [5], "weights": [2]})
    shows(page, "#answer-x", f"{predicted['pi_upper'][0]:.6g}")


def test_a_plot_that_was_being_drawn_gives_way_to_new_data(page):
    press(page, "Load California schools")
    done(page)
    release = hold(page, "v1/analysis/csv")
    page.get_by_label("Residuals").check()
    expect(page.get_by_role("status")).to_have_text("Drawing…")
    expect(page.locator("#plot")).to_be_hidden()
    choose(page, LINE.encode())
    release()
    done(page)
    shows(page, "#equation", "b = 0.05 + 1.99 * a")
    assert "Residuals of b" in saved(page, "Download the plot")


def test_a_late_answer_for_older_data_is_not_shown(page):
    held = []
    page.route("**/v1/analysis/csv*", lambda route: held.append(route), times=1)
    with page.expect_request("**/v1/analysis/csv*"):
        press(page, "Load California schools")
    with page.expect_event("requestfailed", lambda request: "v1/analysis" in request.url):
        paste(page, LINE)
    done(page)
    held[0].continue_()
    shows(page, "#finding", "Where a is")


def test_an_edit_takes_the_results_away_and_refits(page):
    paste(page, LINE)
    done(page)
    release = hold(page, "v1/analysis/csv")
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
        (PHONE, LINE + "Total,30.1\n", 7, "Leave out line 7", "n = 5"),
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
    assert not API_TERMS.search(page.locator("#problem").inner_text())
    expect(page.locator("#preview mark")).to_have_text(str(line))
    press(page, f"Edit line {line}")
    selected = "box => box.value.slice(box.selectionStart, box.selectionEnd)"
    assert page.locator("#data").evaluate(selected) == text.splitlines()[line - 1]
    press(page, cure)
    shows(page, "#results", outcome)


def test_a_refusal_with_no_proposal_offers_the_field(page):
    paste(page, "x,y")
    shows(page, "#error", "no second line")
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
    with page.expect_response("**/v1/analysis/csv*"):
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
    release = hold(page, "v1/analysis/csv")
    with page.expect_request("**/v1/analysis/csv*"):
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


def test_pooled_groups_are_named_with_their_reversal_and_can_be_parted(page):
    table = pl.read_csv(CLASSES.encode())
    dummies = table["class"].to_dummies().to_numpy()
    within = np.linalg.lstsq(np.column_stack([table["hours"], dummies]), table["score"])[0][0]
    paste(page, CLASSES)
    shows(page, "#finding", "lower")
    shows(page, "#pooled", "pools the 3 groups of class")
    shows(page, "#pooled", f"other sign than the slope within the groups, {within:.4g}")
    page.locator("#ask-x").fill("5")
    shows(page, "#answer-x", "This pools all groups of class")
    press(page, "Fit a line for each class")
    shows(page, "#finding", f"The common slope is {within:.4g}")
    shows(page, "#warnings", "other sign")
    for selector in ("#pooled", "#coefficients", "#verdicts"):
        expect(page.locator(selector)).to_be_hidden()
    plot = saved(page, "Download the plot")
    for i, ((label,), rows) in enumerate(table.group_by("class", maintain_order=True)):
        line = stats.linregress(rows["hours"], rows["score"])
        shows(page, f"#group-lines tbody tr >> nth={i} >> th", label)
        assert [line.slope] == numbers(page, f"#group-lines tbody tr >> nth={i} >> td >> nth=0")
        predicted = f"#answer-x dl >> nth={i} >> dd >> nth=0"
        assert [line.intercept + 5 * line.slope] == numbers(page, predicted)
        assert f"> {html.escape(label, quote=False)}<" in plot
    expect(page.locator("b")).to_have_count(0)
    assert len(run_command(page, check=True).stdout.splitlines()) == 4
    rows = pl.read_csv(saved(page, "Download predicted values").encode())
    assert rows.select(table.columns).equals(table)
    assert abs(rows["residual"]).max() < 2


def test_a_group_with_no_line_says_why(page):
    paste(page, CLASSES + "D,3,50\n")
    press(page, "Fit a line for each class")
    shows(page, "#group-lines", "no line: too few rows")
    shows(page, "#finding", "In 3 groups")


def test_each_disk_is_forecast_and_plotted(page, post):
    sample = post("/v1/sample/csv?x=time&y=used&groups=host", DISKS)
    found = post("/v1/forecast", sample | {"at_times": ["2026-04-15"], "at_y": [90]})["series"]
    paste(page, DISKS)
    shows(page, "#pooled", "pools the 3 groups of host")
    expect(page.locator("#pooled")).not_to_contain_text("other sign")
    press(page, "Fit a line for each host")
    page.get_by_label("Estimate when used reaches").fill("90")
    page.locator("#ask-x").fill("2026-04-15")
    expect(page.locator("#answer-y h3")).to_have_text([series["key"] for series in found])
    for i, series in enumerate(found):
        expected = [series["forecast"][name][0] for name in ("predicted", "lower", "upper")]
        assert expected == numbers(page, f"#answer-x dl >> nth={i} >> dd")
        for name in ("time", "lower_time", "upper_time"):
            shows(
                page, f"#answer-y dl >> nth={i}", series["reaches"][0][name][:16].replace("T", " ")
            )
    expect(page.locator("#plot")).to_have_attribute("alt", "The forecast plot of used on time")
    done(page)
    plot = saved(page, "Download the plot")
    assert plot.count('id="FillBetween') == 3
    assert ">Oct<" in plot  # when the last of them is full
    page.locator("#ask-y").fill("10")
    shows(page, "#answer-y", "never: it stays above")
    page.get_by_label("Log of y").check()
    page.locator("#ask-y").fill("-3")
    expect(page.locator("#answer-y")).to_have_text("A value that is not positive has no log.")


def test_too_few_readings_extend_the_line_and_say_so(page):
    paste(page, "d,y\n2026-03-01,1\n2026-03-02,3\n2026-03-03,4\n")
    page.locator("#ask-x").fill("2026-03-04")
    shows(page, "#answer-x", "5.66667")
    shows(page, "#answer-x", "only extends the fitted line")


def test_a_student_can_check_the_errors_and_the_margin(page):
    def slopes(*labels):
        rows = (page.locator("#coefficients tr", has_text=label).first for label in labels)
        return [float(row.locator("td").last.inner_text()) for row in rows]

    x, y = [1, 2, 3, 4, 5, 6, 7, 8, 9, 10], [52, 61, 58, 70, 66, 75, 80, 77, 86, 88]
    textbook = stats.linregress(x, y).stderr
    paste(page, "hours,score\n" + "".join(f"{a},{b}\n" for a, b in zip(x, y, strict=True)))
    shows(page, "#inference", f"unlike those of Excel and textbooks ({textbook:.4g} for the slope)")
    shows(page, "#inference", "critical t × std. error ÷ scale")
    error, df, t, scale, margin = slopes("Std. error", "df", "Critical t", "Scale", "Margin")
    assert t == pytest.approx(stats.t.ppf(0.975, df), rel=2e-3)
    assert t * error / scale == pytest.approx(margin, rel=2e-3)
    press(page, "Classical (Excel, textbooks)")
    shows(page, "#inference", "as in Excel and textbooks")
    t = stats.t.ppf(0.975, 8)
    expected = pytest.approx([textbook, t, t * textbook], rel=1e-3)
    assert slopes("Std. error", "Critical t", "Margin") == expected
    expect(page.get_by_role("button", name="Classical")).to_have_count(0)


def test_two_rays_are_shown_as_what_is_ruled_out(page, post):
    table = "x,y\n1,1\n2,5\n3,2\n4,8\n5,3\n"
    (found,) = post("/v1/fit/csv?at_y=900", table)["calibration"]["estimates"]
    paste(page, table)
    page.locator("#ask-y").fill("900")
    shows(page, "#answer-y", f"x is not between {found['lower']:.6g} and {found['upper']:.6g}.")
    interval = page.locator("#answer-y dt:text-is('95% interval') + dd")
    expect(interval).to_have_text("There is none: the slope is too uncertain.")


@pytest.mark.parametrize(
    ("text", "cure"),
    [(LINE + "Total,30.1\n", "Leave out line 7"), (LINE + "6,\n", "Drop rows with a missing")],
)
def test_a_cure_ends_with_the_text_that_it_was_for(page, text, cure):
    paste(page, text)
    press(page, cure)
    shows(page, "#basis", "n = 5")
    page.reload()
    shows(page, "#basis", "n = 5")
    page.locator("#data").press("ControlOrMeta+End")
    for key in ("Backspace", "Shift+Home", "Backspace"):
        page.keyboard.press(key)
    page.keyboard.type("6,12.2\n7,14.1\n")
    shows(page, "#basis", "n = 7")
    expect(page.locator("#basis .chosen")).to_have_count(0)


def test_lines_that_were_typed_end_with_an_edit(page):
    paste(page, LINE)
    page.get_by_text("Options", exact=True).click()
    page.get_by_label("Lines to read").fill("2-6")
    shows(page, "#basis", "Lines to read: 2-6")
    page.locator("#data").press("ControlOrMeta+End")
    page.keyboard.type("6,12.2\n")
    shows(page, "#basis", "n = 6")


def test_a_swap_and_a_log_do_not_carry_over(page):
    paste(page, "1,2\n2,4.5\n3,6\n")
    shows(page, "#equation", "2 * x")
    press(page, "Swap x and y")
    shows(page, "#basis", "column_1 on column_2")
    paste(page, "1,3\n2,6.5\n3,9\n")
    shows(page, "#equation", "+ 3 * x")
    page.get_by_label("Log of y").check()
    shows(page, "#equation", "log(y)")
    press(page, "Load California schools")
    shows(page, "#equation", "score = 698.933 - 2.27981 * ratio")


@pytest.mark.parametrize(
    ("text", "role", "typed", "answer"),
    [
        ("x;y\n1.000,0;2,5\n2.000,0;4,5\n3.000,0;6,5\n", "x", "3.500", "y at 3500 7.5"),
        ("d;y\n13.03.2026;1\n14.03.2026;3\n17.03.2026;9\n", "x", "15.03.2026", "2026-03-15 5"),
        ("x,y\n10%,1\n30%,3\n40%,4\n", "x", "20%", "y at 20 2"),
        (CLOCK, "x", "11:00", "Forecast of temp at 11:00"),
        (CLOCK, "y", "14", "t where temp is 14 08:52"),
        ("n,due\n1,2026-03-01\n2,2026-03-05\n3,2026-03-09\n", "x", "4", "2026-03-13"),
        ("km,t\n100,25:00:00\n200,50:00:30\n300,75:01:00\n", "x", "400", "100:01:30"),
    ],
    ids=["thousands", "date", "percent", "clock", "clock answer", "date answer", "duration"],
)
def test_values_are_read_and_answered_as_their_column_is_written(page, text, role, typed, answer):
    paste(page, text)
    if "due" in text:
        done(page)
        press(page, "Swap x and y")
    page.locator(f"#ask-{role}").fill(typed)
    expect(page.locator(f"#answer-{role}")).to_contain_text(answer, use_inner_text=True)
    expect(page.locator(f"#answer-{role}")).not_to_contain_text("1970")
    if text == CLOCK:
        expect(page.locator("#results")).not_to_contain_text("1970")


def test_a_value_with_two_readings_is_asked_about(page):
    paste(page, "x;y\n1000;2\n2000;4\n3000;6\n")
    page.locator("#ask-x").fill("3.500")
    shows(page, "#answer-x", "can be read in two ways")
    press(page, "The decimal mark is a comma")
    shows(page, "#answer-x", "y at 3500")


def test_numbers_beside_years_stay_numbers(page):
    paste(page, "year,v\n2021,2500\n2022,2600\n2023,2700\n")
    page.get_by_text("Options", exact=True).click()
    page.get_by_label("Date format").fill("%Y")
    shows(page, "#finding", "a day")
    page.locator("#ask-x").fill("2022")
    assert numbers(page, "#answer-x dd >> nth=0") == [2600]


def test_the_download_has_x_and_y(page):
    paste(page, DATED)
    rows = pl.read_csv(saved(page, "Download predicted values").encode())
    assert rows.columns == ["line", "day", "used", "predicted", "residual"]
    assert rows.select("day", "used").equals(pl.read_csv(DATED.encode()).drop("n"))


@pytest.mark.parametrize(
    ("text", "option", "words"),
    [
        ("a,b\n0,1\n0,2\n0,4\n", "#origin", "a is 0 in every row"),
        ("a,b\n2,1\n2,2\n2,4\n", None, "a is the same in every row"),
        ("a,b\n2,1\n", None, "too few complete rows"),
        ("hours,1,2,3,4,5\nscore,52,61,58,70,66\n", None, "laid out in rows"),
        ("1\t2\t3\t4\t5\n52\t61\t58\t70\t66\n", None, "laid out in rows"),
        ("month,sales\nJan,1\nFeb,3\nMar,4\nApr,7\n", None, '"month" holds labels'),
        (DATED, "[name=x_transform]", "A time has no zero"),
        ("a\n1\n2\n3\n", None, "has one column"),
    ],
    ids=[
        "origin",
        "constant",
        "one row",
        "named rows",
        "rows",
        "labels",
        "log of a time",
        "column",
    ],
)
def test_a_refusal_speaks_the_pages_language(page, text, option, words):
    paste(page, text)
    if option:
        page.get_by_text("Options", exact=True).click()
        page.locator(f"#form {option}").check()
    shows(page, "#error", words)
    assert not API_TERMS.search(page.locator("#error").inner_text())
    expect(page.get_by_role("button", name="Drop rows")).to_have_count(0)


@pytest.mark.parametrize("name", ["time", "the time at which it was read"])
def test_nothing_overprints_or_overflows_at_320_pixels(page, name):
    page.set_viewport_size({"width": 320, "height": 600})
    paste(page, DISKS.replace("time", name).replace("used", f"the space that was used at {name}"))
    press(page, "Fit a line for each host")
    shows(page, "#group-lines", "Common slope")
    done(page)
    assert page.evaluate("document.documentElement.scrollWidth") == 320
    assert page.locator("#group-lines").bounding_box()["width"] <= 288
    svg = saved(page, "Download the plot")
    page.goto("about:blank")
    page.set_content(svg[svg.index("<svg") :])
    frame = page.locator("svg").bounding_box()
    boxes = [text.bounding_box() for text in page.locator("text").all()]
    assert max(box["x"] + box["width"] for box in boxes) <= frame["x"] + frame["width"]
    for a, b in itertools.combinations(boxes, 2):
        across, down = (
            min(a[start] + a[size], b[start] + b[size]) - max(a[start], b[start])
            for start, size in (("x", "width"), ("y", "height"))
        )
        assert min(across, down) < 2


@pytest.mark.parametrize(("text", "passes"), [(LINE, 2), (DISKS, 3)], ids=["plain", "pooled"])
def test_a_result_takes_few_passes_over_the_data(page, text, passes):
    posted = []
    page.on("request", lambda request: request.method == "POST" and posted.append(request.url))
    paste(page, text)
    done(page)
    expect(page.locator("#plot")).to_be_visible()
    assert len(posted) == passes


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
