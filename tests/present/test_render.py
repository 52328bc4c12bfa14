"""Numbers and documents, as their readers see them."""

import math
from html.parser import HTMLParser

import pytest
from markdown_it import MarkdownIt

from plainfit import formatting
from plainfit.present.document import Bullets, Code, Document, Equation, Heading, Paragraph, Tabular

NAN = math.nan


@pytest.mark.parametrize(
    ("write", "value", "text"),
    [
        (formatting.number, -29149.10966, "-29,149"),
        (formatting.number, 1.6547619, "1.655"),
        (formatting.number, 1.5, "1.5"),
        (formatting.number, 9.99996, "10"),
        (formatting.number, 1000, "1,000"),
        (formatting.number, -0.0, "0"),
        (formatting.number, 0.00012344, "0.0001234"),
        (formatting.number, 3e-12, "3e-12"),
        (formatting.number, 1.23456e20, "1.235e+20"),
        (formatting.number, NAN, "–"),
        (formatting.number, None, "–"),
        (formatting.rounded, 29149.1, "29,100"),
        (formatting.rounded, NAN, "–"),
        (formatting.fixed, -0.001, "0.00"),
        (formatting.share, 0.92840325, "0.9284"),
        (formatting.share, 0.99999374, "0.9999937"),
        (formatting.percent, 0.928, "93%"),
        (formatting.percent, 0.9996, "99.96%"),
        (formatting.percent, 1, "100%"),
        (formatting.p_value, 0.055096, "0.055"),
        (formatting.p_value, 0.00011790972, "0.00012"),
        (formatting.p_value, 0.0, "<0.0001"),
        (formatting.p_phrase, 1e-30, "p < 0.0001"),
        (formatting.p_phrase, 0.5, "p = 0.500"),
    ],
)
def test_numbers(write, value, text):
    assert write(value) == text


@pytest.mark.parametrize(
    ("values", "texts"),
    [
        ((1.6547619, 0.1876023, 1.1957), ["1.655", "0.188", "1.196"]),
        ((1000.000123, 0.00002, 1000.000083), ["1,000.0001230", "0.0000200", "1,000.0000830"]),
        ((-1e-17, 0.25, -0.5), ["0.0000", "0.2500", "-0.5000"]),
        ((4.8931e-9, 5.26e-10, 3.862e-9), ["4.893e-09", "5.26e-10", "3.862e-09"]),
        ((2.0, NAN, NAN), ["2", "–", "–"]),
    ],
)
def test_an_estimate_shows_the_digits_that_its_error_calls_for(values, texts):
    assert formatting.with_error(*values) == texts


def test_numbers_line_up_on_the_point_and_wide_letters_take_two_cells():
    table = Tabular(["term", "estimate"], [["面积", "136.36"], ["rooms", "-29,149"], ["(2 more)"]])
    assert str(Document(table)).splitlines() == [
        "term     estimate",
        "─────────────────",
        "面积       136.36",
        "rooms  -29,149",
        "(2 more)",
    ]


@pytest.mark.parametrize("width", [40, 60, 80])
def test_text_wraps_and_loses_no_word(width):
    words = " ".join(f"word-{count}" for count in range(40))
    for part in (Paragraph(words), Bullets([words]), Tabular(["a", "b"], [["x", words]], "ll")):
        text = Document(part).text(width)
        assert max(map(len, text.splitlines())) <= width
        assert words in " ".join(text.split())


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)

    def handle_data(self, text):
        self.texts.append(text.strip())


def everywhere(text):
    table = Tabular([text, text], [[text, text], [text]])
    return Document(Heading(text), Paragraph(text), Bullets([text]), table, Code(text))


@pytest.mark.parametrize(
    "text",
    [
        *("</script><b>", "$a_b$", "*a* _b_ ~~c~~", "[a](b)", "a|b", "```", "&amp;", "a\\", "<a>"),
        *("# a", "1. a", "- a", "---", "> a", "<1@b.c>", "![a](b)"),
    ],
)
def test_users_text_stays_text_in_html_and_markdown(text):
    markdown = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    for write in (Document.html, lambda document: markdown.render(document.markdown())):
        page = Page(write(everywhere(text)))
        assert page.tags == Page(write(everywhere("plain"))).tags
        assert page.texts.count(text) == 9


@pytest.mark.parametrize("write", [str, repr, Document.html, Document.markdown, Document.latex])
def test_control_characters_are_spelled_out(write):
    text = write(everywhere("a\x1b[2J\r\x07\x9b\u202e\udc80b"))
    assert text.replace("\n", "").isprintable()
    assert "x1b" in text


def test_a_line_break_in_a_cell_makes_no_new_row():
    assert str(Document(Tabular((), [["a\nb", "1"]]))) == r"a\nb  1"


def test_latex_tables():
    assert Tabular(["a_b", "50%"], [["[x]", "-1.5"], [r"\input{f}"]]).latex().splitlines() == [
        r"\begin{tabular}{lr}",
        r"\hline",
        r"a\_b & 50\% \\",
        r"\hline",
        r"{[}x{]} & $-$1.5 \\",
        r"\multicolumn{2}{l}{\textbackslash{}input\{f\}} \\",
        r"\hline",
        r"\end{tabular}",
    ]


def test_a_notebook_gets_markdown_when_there_are_equations():
    words = Document(Paragraph("The slope:"))
    both = words + Document(Equation("b = 3 / 2", r"b = \frac{3}{2}"))
    assert "<p>The slope:</p>" in words._repr_html_()
    assert both._repr_html_() is None
    assert "$$\nb = \\frac{3}{2}\n$$" in both._repr_markdown_()
    assert str(both) == "The slope:\n\n    b = 3 / 2"
