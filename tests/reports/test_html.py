"""The HTML report in real Chromium."""

import os
import shutil

import pytest

from dbt_grounded.reports import render
from dbt_grounded.reports.html.flows import pictures
from dbt_grounded.reports.html.page import render_page


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def show(browser, tmp_path):
    """Opens a page, which must then log nothing and ask for nothing."""
    trouble, pages = [], []

    def show(html, **options):
        file = tmp_path / "report.html"
        file.write_text(html, encoding="ascii")
        pages.append(page := browser.new_page(**options))
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda what: trouble.append(what))
        page.on("request", lambda request: request.url == file.as_uri() or trouble.append(request.url))
        page.goto(file.as_uri())
        return page

    yield show
    for page in pages:
        page.close()
    assert not trouble


def listed(page):
    return page.locator(".list a:visible span").all_inner_texts()


def underlines(page):
    """Each underlined text of the SQL in view, and whether its line is more green or more red."""
    return page.locator(".sql:visible u").evaluate_all(
        """marks => marks.map(mark => {
            const [red, green] = getComputedStyle(mark).textDecorationColor.match(/\\d+/g).map(Number);
            return [mark.textContent, red > green ? "red" : "green"];
        })"""
    )


def test_a_reviewer_goes_from_the_summary_to_the_sql(shop, show):
    page = show(render(shop.verify(), "html"))
    assert page.inner_text("h1") == "4 models: 1 passed, 2 failed, 1 unverified."
    assert page.locator(".findings code").first.inner_text() == "contact"
    page.click(".findings a:has-text('slip')")
    assert not page.is_visible("h1")
    assert underlines(page) == [["id", "green"], ["emial", "red"], ['"shop"."main"."stg"', "green"]]

    page.go_back()
    boxes = page.locator("svg a").evaluate_all("all => all.map(a => [a.textContent.trim(), a.classList[0]])")
    assert boxes == [["shop.raw.customersemail", "origin"], ["stgemail", "allowed"], ["leakcontact", "error"]]
    page.click("svg a.error")
    assert (
        page.inner_text(".sql:visible") == '-- select a < b\nselect email as contact from "shop"."main"."stg"'
    )
    assert ["contact", "red"] in underlines(page)
    assert page.locator("[aria-current] span").inner_text() == "leak"


def test_the_summary_has_one_row_for_a_models_findings_under_a_rule(shop, show):
    shop.model("leak", "select email as a, email as b, email as c from {{ ref('stg') }}")
    page = show(render(shop.verify(), "html"))
    assert page.inner_text("h3") == "5 findings"
    assert page.inner_text(".findings a:has-text('leak')").endswith("column a carries pii, and 2 more")


def test_search_and_filters(shop, show):
    page = show(render(shop.verify(), "html"))
    assert listed(page) == ["leak", "slip", "garbled", "stg"]
    page.keyboard.type("/EMIAL")
    assert (listed(page), page.inner_text("output")) == (["slip"], "1 of 4")
    page.keyboard.press("Enter")
    assert page.inner_text("h2:visible").startswith("slip")
    page.fill("input", "")
    page.select_option("[name=trait]", "sensitive")
    assert listed(page) == ["leak", "stg"]
    page.select_option("[name=status]", "pass")
    assert listed(page) == ["stg"]


def test_it_reads_without_scripts_and_on_a_phone(shop, show):
    page = show(
        render(shop.verify(), "html"), java_script_enabled=False, viewport={"width": 380, "height": 700}
    )
    page.click(".list a:has-text('slip')")
    assert "Did you mean email?" in page.inner_text(".fix:visible")
    assert page.evaluate("document.documentElement.scrollWidth") == 380


def test_markup_stays_text(awkward, show):
    page = show(render(awkward, "html"))
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 1)
    page.click(".list a")
    assert "</script><img src=x onerror=alert(1)> \"' &amp;" in page.inner_text(".sql:visible")


def test_two_verdicts_stand_side_by_side_in_another_page(shop, show):
    template = """{% extends "page.html" %}{% import "parts.html" as parts %}{% block body %}
        <section class="pair">{% for each in models %}<div>{{ parts.verdict(each) }}</div>{% endfor %}
        </section>{% endblock %}"""
    page = show(render_page(template, models=shop.verify().models[:2]))
    left, right = (each.bounding_box() for each in page.locator("h2").all())
    assert left["y"] == right["y"] and left["x"] + left["width"] <= right["x"]


def test_a_wide_flow_is_cut_down_and_keeps_its_errors(shop):
    shop.settings["allow"].append({"classification": "pii", "models": ["copy_*"]})
    for number in range(100):
        shop.model(f"copy_{number}", "select email from {{ ref('stg') }}")
    html = render(shop.verify(), "html")
    assert '<a class="error" transform' in html
    assert html.count("<rect") == 81 and "22 more columns not drawn" in html


def test_a_long_flow_runs_down_the_page_and_not_off_it(shop):
    for number in range(12):
        parent = f"step_{number - 1}" if number else "stg"
        shop.model(f"step_{number}", f"select email from {{{{ ref('{parent}') }}}}")
    (picture,) = pictures(shop.verify())
    assert picture.width < 500
    assert len({box.y for box in picture.boxes}) == len(picture.boxes) > 12
