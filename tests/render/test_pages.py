import html.parser

from hypothesis import given

import medner_jax
from medner_jax import Document, Entity
from medner_jax.corpora.demonstration import from_markup
from medner_jax.evaluation.analysis import analyse
from medner_jax.evaluation.report import report_page
from medner_jax.render.html import highlight_html

from support import documents

SCRIPT = "<script>document.title='ran'</script><img src=x onerror=\"document.title='ran'\">"


class Marks(html.parser.HTMLParser):
    """The text of some markup, and for each of its characters, the entities that cover it."""

    def __init__(self, markup):
        super().__init__()
        self.text, self.cover, self.open = "", [], []
        self.feed(markup)
        self.close()

    def handle_starttag(self, tag, attributes):
        assert tag in ("div", "mark")
        self.open.append(dict(attributes).get("title"))

    def handle_endtag(self, tag):
        self.open.pop()

    def handle_data(self, data):
        self.text += data
        self.cover += [set(filter(None, self.open))] * len(data)


@given(documents([*"头<>&\"' \n", "<script>", "&amp;", "</mark>"], labels=("sym", '"><b>')))
def test_markup_holds_the_text_and_covers_each_entity(document):
    marks = Marks(highlight_html(document.text, document.entities))
    assert marks.text == document.text
    covering = [
        {f"{e.label} {e.start}-{e.end}" for e in document.entities if e.start <= at < e.end}
        for at in range(len(document.text))
    ]
    assert marks.cover == covering


def test_a_document_draws_itself_in_a_notebook():
    assert ">头痛</mark>" in from_markup("我[头痛|sym]")._repr_html_()


def test_a_script_in_a_text_stays_text_in_a_browser(page, tmp_path):
    medner_jax.write(
        [Document(SCRIPT, (Entity(0, 8, SCRIPT, "<script>"),), {"<b>": "</div><script>"})], tmp_path / "page.html"
    )
    page.goto((tmp_path / "page.html").as_uri())
    assert page.title() == "Entities"
    assert page.locator(".medner").text_content() == SCRIPT
    assert page.locator("script, img, b").count() == 0


def test_the_report_filters_its_errors_in_a_browser(page, tmp_path):
    gold, predicted = [from_markup(f"[头痛|a]{SCRIPT}[肺炎|b]")], [from_markup(f"[头|a]痛{SCRIPT}肺炎")]
    scores = analyse(gold, predicted, None, encoder=SCRIPT, labels=["a", "b"])
    (tmp_path / "report.html").write_text("".join(report_page(scores, {1: (gold[0], predicted[0])})), encoding="utf-8")
    page.goto((tmp_path / "report.html").as_uri())
    assert (page.title(), page.locator("article:visible").count(), page.locator("script, img").count()) == (
        "Evaluation",
        2,
        0,
    )
    page.check("#missed")
    assert page.locator("article:visible mark").all_text_contents() == ["肺炎"]
    page.get_by_label("a", exact=True).check()
    assert page.locator("article:visible").count() == 0
