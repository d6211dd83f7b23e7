"""The README and the pages under docs/: their examples, their links, and the pages that scripts write."""

import doctest
import re

import pytest

from examples.models import write_models
from scripts import manual_examples, python_page, targets_page
from scripts.manual_examples import PAGES, ROOT


def read(page):
    return page.read_text(encoding="utf-8")


def each_page(holding=""):
    return pytest.mark.parametrize(
        "page", [page for page in PAGES if holding in read(page)], ids=lambda page: page.name
    )


def without_blocks(text):
    return re.sub(r"^ *```.*?^ *```$", "", text, flags=re.MULTILINE | re.DOTALL)


def anchors(text):
    """As GitHub makes them from headings."""
    found = []
    for heading in re.findall(r"^#+ (.*)", without_blocks(text), re.MULTILINE):
        words = re.sub(r"\]\(.*?\)", "", heading).lower()
        anchor = re.sub(r"[^\w -]", "", words).replace(" ", "-")
        found.append(anchor)
    return {anchor + (f"-{repeat}" if repeat else "") for anchor in found for repeat in range(found.count(anchor))}


def links(page):
    text = re.sub(r"`[^`\n]*`", "", without_blocks(read(page)))
    targets = re.findall(r"\]\(([^)\s]+)\)", text) + re.findall(r'<img src="([^"]+)"', text)
    return [target for target in targets if "://" not in target]


def broken_links(page):
    def is_broken(link):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        return not target.exists() or (anchor != "" and anchor not in anchors(read(target)))

    return [link for link in links(page) if is_broken(link)]


@each_page("```console")
def test_commands_print_what_the_page_shows(page, tmp_path):
    assert read(page) == manual_examples.refreshed(read(page), tmp_path), "run scripts/document-manual"


@each_page("```pycon")
def test_python_prints_what_the_page_shows(page, folder):
    write_models(folder)
    session = "\n".join(re.findall(r"^```pycon\n(.*?)^```$", read(page), re.MULTILINE | re.DOTALL))
    results = doctest.DocTestRunner(verbose=False).run(
        doctest.DocTestParser().get_doctest(session, {}, page.name, None, 0)
    )
    assert results.attempted > 0
    assert results.failed == 0


@pytest.mark.parametrize(
    ("shown", "printed", "agree"),
    [
        ("error 1.19e-07", "error 4.77e-06", True),
        ("cosine 0.631218", "cosine 0.631219", True),
        ("cosine 0.631218", "cosine 0.031218", False),
        ("Nodes 29", "Nodes 28", False),
        ("The check passed.", "The check failed.", False),
    ],
)
def test_only_rounding_may_differ(shown, printed, agree):
    assert manual_examples.agree_but_for_rounding(shown, printed) == agree


@each_page()
def test_links_lead_somewhere(page):
    assert broken_links(page) == []


def test_a_broken_link_is_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# The `--for` flag\n[a](#the---for-flag) [b](#other) [c](page.md) [d](none.md)\n")
    assert broken_links(page) == ["#other", "none.md"]


def test_the_readme_links_to_every_page():
    linked = {ROOT / link.partition("#")[0] for link in links(ROOT / "README.md")}
    assert set(ROOT.glob("docs/*.md")) - linked == set()


@pytest.mark.parametrize("writer", [python_page, targets_page], ids=lambda writer: writer.PAGE.name)
def test_a_reference_page_is_current(writer):
    assert read(writer.PAGE) == writer.render(), "run scripts/document-manual"
