import pytest
from report_examples import HOSTILE, hostile_contents, quality_of, record_of

from benchmarks.browser import CHROMIUM, chromium
from cflib.options.models import MODELS
from cflib.report.page import render

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="there is no Chromium on the PATH")

# For each label of a visible chart: its height on the screen, and whether the chart holds it all.
LABELS = """[...document.querySelectorAll('svg text')].flatMap(text => {
    const box = text.getBoundingClientRect(), chart = text.closest('svg').getBoundingClientRect()
    const inside = box.left >= chart.left && box.right <= chart.right
        && box.top >= chart.top && box.bottom <= chart.bottom
    return box.width ? [[text.textContent, box.height, inside]] : []
})"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.mark.parametrize("width", [375, 1280])
def test_the_page_is_offline_fits_the_screen_and_keeps_titles_as_text(browser, tmp_path, width):
    quality = quality_of(**{name: (0.3 - n / 20, 0.01) for n, name in enumerate(MODELS)})
    path = tmp_path / "report.html"
    path.write_text(render(record_of(quality=quality), hostile_contents()), encoding="utf-8")
    page, requests, complaints = browser.new_page(viewport={"width": width, "height": 800}), [], []
    page.on("request", lambda request: requests.append(request.url))
    # A request that the page's own policy blocks shows only here.
    page.on("console", lambda message: complaints.append(message.text))
    page.goto(path.as_uri())
    page.evaluate("document.querySelectorAll('details').forEach(one => one.open = true)")

    assert (requests, complaints) == ([path.as_uri()], [])
    assert page.evaluate("document.documentElement.scrollWidth") == width
    assert page.locator("script, img").count() == 0
    assert all(name[:40] in page.inner_text("#found") for name in HOSTILE)
    assert page.locator("svg:visible").count() == 5
    labels = page.evaluate(LABELS)
    assert len(labels) > 30
    assert [text for text, height, inside in labels if height < 10 or not inside] == []
