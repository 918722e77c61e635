import base64
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from sklearn.linear_model import Ridge

import fitfit_jax as ff

NAMES = [
    "<b>x",
    "=1+1",
    "$a_b$",
    "größe",
    "搬街",
    '"><script>a()</script>',
    "{{ 7*7 }}",
    "\x1b\u202e",
]
SHOWN = [*NAMES[:-1], "\\x1b\\u202e"]
SHORT = ff.Bart.for_selection(num_warmup=100, num_draws=100, num_chains=2)


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(path.read_text(encoding="utf-8"))
        self.text = " ".join(self.texts)
        self.sources = [a[key] for _, a in self.tags for key in ("src", "href") if key in a]

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.texts.append(text)


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.random((300, len(NAMES))), columns=NAMES)
    return X.assign(twin=X["größe"], label=[f"row {i}" for i in range(300)]), X.sum(axis=1)


@pytest.fixture(scope="module")
def selection(table):
    return ff.select(*table, model=SHORT, surrogate=ff.Linear())


@pytest.fixture(scope="module")
def abc(table):
    return ff.abc_forest(*table, num_simulations=64, share=0.3)


@pytest.mark.parametrize("kind", ["selection", "abc"])
def test_names_stay_text_in_the_page_and_its_plots(kind, request, tmp_path):
    figures = pyplot.get_fignums()
    result = request.getfixturevalue(kind)
    page = Page(ff.report(result, tmp_path / "a.html", title="<i>t", notes="<u>n"))
    assert not {"b", "i", "u", "script"} & {tag for tag, _ in page.tags}
    assert {*SHOWN, "<i>t", "<u>n"} <= set(page.texts)

    kinds, images = zip(*(source.split(",") for source in page.sources), strict=True)
    assert set(kinds) == {"data:image/svg+xml;base64"}
    plots = [ElementTree.fromstring(base64.b64decode(image)) for image in images]
    texts = ["".join(plot.itertext()) for plot in plots]
    assert any(all(name in text for name in ("<b>x", "$a_b$", "搬街")) for text in texts)
    assert pyplot.get_fignums() == figures


def test_the_page_has_the_answer_and_its_evidence(selection, tmp_path):
    page = Page(ff.report(selection, tmp_path / "a.html"))
    assert "Selected 8 of 9 variables" in page.text
    substitutes = page.text.split("Substitutes")[1].split("Checks")[0]
    assert {"twin", "größe"} <= set(substitutes.split())
    assert f"{selection.path.r2[selection.position]:.4f}" in page.texts
    assert f"{selection.diagnostics.sigma_rhat:.2f}" in page.texts
    assert "left out: a row label (different text in every row)" in page.texts
    assert page.tags.count(("tr", {"class": "marked"})) == 2
    assert f"{selection.accuracy['r2']['selected']:.4f}" in page.texts
    headings = [
        "How well it predicts",
        "What each variable does",
        "Substitutes",
        "Wild rows",
        "Can the chains be trusted?",
        "In detail: what each subset loses",
    ]
    assert [text for text in page.texts if text in headings] == headings


def test_an_abc_page_has_the_probabilities_or_says_why_not(abc, tmp_path):
    page = Page(ff.report(abc, tmp_path / "a.html"))
    assert {f"{value:.2f}" for value in abc.inclusion} <= set(page.texts)
    assert page.tags.count(("tr", {"class": "marked"})) == len(abc.selected)
    page = Page(ff.report(abc.accept(epsilon=0), tmp_path / "a.html"))
    assert "No simulation is accepted" in page.text


def test_a_loaded_result_gives_the_same_page(selection, tmp_path):
    ff.save(selection, tmp_path / "a.fitfit")
    loaded = ff.report(ff.load(tmp_path / "a.fitfit"), tmp_path / "loaded.html")
    assert loaded.read_bytes() == ff.report(selection, tmp_path / "a.html").read_bytes()


@pytest.mark.slow
def test_no_signal_and_no_draws_have_pages_too(table, tmp_path):
    X, y = table
    noise = ff.select(X, np.random.default_rng(1).normal(size=300), model=SHORT)
    assert "Nothing is selected" in Page(ff.report(noise, tmp_path / "a.html")).text
    plain = ff.select(X, model=y.to_numpy(), surrogate=ff.Linear(), method="forward")
    assert "gives no draws" in Page(ff.report(plain, tmp_path / "a.html")).text


def test_anything_else_is_refused(selection, tmp_path):
    with pytest.raises(TypeError, match="not a BartPosterior"):
        ff.report(selection.posterior, tmp_path / "a.html")
    assert not list(tmp_path.iterdir())


def test_a_result_saved_without_its_outside_code_has_a_page(table, tmp_path):
    X, y = table[0].iloc[:, :8], table[1]
    for options in ({"surrogate": Ridge()}, {"loss": lambda a, b: abs(a - b)}, {"model": Ridge()}):
        result = ff.select(X, y, **{"model": SHORT, "surrogate": ff.Linear(), **options})
        with pytest.warns(UserWarning, match="outside code"):
            ff.save(result, tmp_path / "a.fitfit", accuracy=False)
        page = Page(ff.report(ff.load(tmp_path / "a.fitfit"), tmp_path / "a.html"))
        assert result.answer.split(":")[0] in page.text
        assert "This was not measured" in page.text
