"""report.html in Chromium, and users' names in the Markdown and the CSV."""

import csv
import shutil
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt
from playwright.sync_api import sync_playwright

IMAGE_CLASS = "<img src=http://localhost:9/x>"
STICKING_OUT = """() => [...document.body.querySelectorAll('*')].filter(element => {
    const box = element.getBoundingClientRect(), frame = element.ownerSVGElement?.getBoundingClientRect();
    const [left, right] = frame && element.tagName == 'text' ? [frame.left - 3, frame.right + 3] : [0, innerWidth];
    return box.width > 0 && (box.left < left || box.right > right);
}).map(element => element.outerHTML.slice(0, 200))"""


@pytest.fixture(scope="module")
def visit(workshop):
    """Opens a run's page, and fails on any console message, request or overflow."""
    chromium = shutil.which("chromium")
    assert chromium, "these tests need chromium on the path"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)

        def visit(out, width=400):
            page, messages, requests = browser.new_page(viewport={"width": width, "height": 800}), [], []
            page.on("console", lambda message: messages.append(message.text))
            page.on("pageerror", messages.append)
            page.on("request", lambda request: requests.append(request.url))
            url = (workshop.folder / out / "report.html").as_uri()
            page.goto(url)
            page.evaluate("document.querySelector('details')?.setAttribute('open', '')")
            assert (messages, [each for each in requests if not each.startswith("data:")]) == ([], [url])
            assert (page.evaluate(STICKING_OUT), page.evaluate("document.documentElement.scrollWidth")) == (
                [],
                width,
            )
            assert page.locator("script, a, img:not([src^='data:'])").count() == 0
            assert "NaN" not in page.inner_text("body")
            return page

        yield visit


@pytest.mark.parametrize("width", [400, 720, 1200])
def test_a_table_report_answers_on_its_first_screen(visit, table_report, width):
    page = visit("table", width)
    answers = page.locator(".answers")
    best = max(each["fidelity"]["mean"] for each in table_report["summaries"] if each["defence"] == "none")
    for text in ["How well?", f"{best:.1%}", f"{table_report['floor']:.1%}", "At what cost?", "What helps?"]:
        assert text in answers.inner_text()
    assert "fidelity" not in page.inner_text("header").lower()
    assert answers.bounding_box()["y"] + answers.bounding_box()["height"] < 800
    charts = " ".join(chart.get_attribute("aria-label") for chart in page.locator(".chart").all())
    assert all(
        kind in charts for kind in ["against the number of queries", "Benefit against", "over two settings"]
    )
    assert IMAGE_CLASS in page.inner_text("body") and "<script>alert(1)</script>" in page.inner_text("body")


def test_the_page_holds_no_value_of_the_data_unless_asked(visit, workshop, table_report):
    assert not any(value in visit("table").content() for value in ["private-", "7000"])
    shutil.copytree(workshop.folder / "table", workshop.folder / "shown")
    workshop.run("report shown --show-rows")
    assert all(value in visit("shown").inner_text(".rows") for value in ["private-", "7000", "=1+1"])


def test_the_page_names_files_without_their_folders(visit, workshop):
    workshop.audit(
        "paths",
        f"--target {workshop.folder}/rows.safetensors --data {workshop.folder}/rows.csv --method random --seeds 1 --budget 20",
    )
    text = visit("paths").inner_text("body")
    assert 'data = "rows.csv"' in text and workshop.folder.name not in text


def test_an_image_report_shows_made_up_queries_but_no_proxy_image(visit, workshop):
    audit = (
        "--target bands.safetensors --data bands.npz --copy mlp:8 --budget 250 --answers scores --defence mad"
    )
    workshop.audit("images", f"{audit} --method collage")
    assert visit("images").evaluate("[...document.images].map(image => image.naturalWidth)") == [12] * 24
    workshop.audit("proxied", f"{audit} --method knockoff --proxy {workshop.fixtures}/colour")
    assert visit("proxied").locator("img").count() == 0


def test_an_unfinished_run_says_so_and_judges_no_defence(visit, workshop):
    for trial in [0, 2]:
        report = workshop.audit(
            "half",
            f"--target rows.safetensors --data rows.csv --method random --seeds 2 --budget 20 --answers scores --defence noise:1 --trial {trial}",
        )
    assert [each["is_clear"] for each in report["defences"]] == [False]
    header = visit("half").inner_text("header")
    assert "2 of 8 trials ended" in header and "Too early" in header and "±" not in header


def test_names_stay_text_in_the_markdown_and_every_csv(workshop, table_report):
    tokens = MarkdownIt("commonmark").enable("table").parse((workshop.folder / "table/report.md").read_text())
    inline = [child for token in tokens for child in token.children or []]
    assert {child.type for child in inline} == {"text"} and all(
        token.type != "html_block" for token in tokens
    )
    text = "".join(child.content for child in inline).replace("\u2060", "")
    assert all(name in text for name in table_report["classes"])
    for path in (workshop.folder / "table").rglob("*.csv"):
        assert not any(cell.startswith(("=", "@", "+")) for row in csv.reader(path.open()) for cell in row)


def test_junit_is_xml_whatever_the_names(workshop, table_report):
    shutil.copytree(workshop.folder / "table", workshop.folder / "gated")
    workshop.run(f"report gated --fail-above 1 --focus '{IMAGE_CLASS}'")
    cases = ElementTree.parse(workshop.folder / "gated/junit.xml").findall("testsuite/testcase")
    assert [case.get("name") for case in cases] == ["verdict", "fail-above 1"]
    assert IMAGE_CLASS in cases[0].findtext("system-out")


def test_a_page_that_is_not_assessed_shows_no_figure_first(visit, workshop):
    workshop.audit("unsure", "--target rows.safetensors --data rows.csv --method random --seeds 1 --budget 1")
    header = visit("unsure").inner_text("header")
    assert "Not assessed" in header and "--budget 100" in header and "%" not in header
