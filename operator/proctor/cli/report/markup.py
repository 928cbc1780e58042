"""The page is built as a tree, so that no text can become markup."""

from collections.abc import Iterable, Sequence
from xml.etree.ElementTree import Element

from proctor.cli.output import printable

Content = Element | str | None


def tag(name: str, /, *content: Content, **attributes: object) -> Element:
    """`class_` is class, and `text_anchor` is text-anchor."""
    element = Element(
        name, {key.rstrip("_").replace("_", "-"): str(value) for key, value in attributes.items()}
    )
    for part in content:
        if isinstance(part, Element):
            element.append(part)
        elif part and len(element):
            element[-1].tail = (element[-1].tail or "") + printable(part)
        elif part:
            element.text = (element.text or "") + printable(part)
    return element


def section(title: str, content: Iterable[Element]) -> Element | None:
    parts = list(content)
    return tag("section", tag("h2", title), *parts, id=title.split()[0].lower()) if parts else None


def table(header: Sequence[str], rows: Iterable[Element]) -> Element:
    head = tag("thead", tag("tr", *(tag("th", title) for title in header)))
    return tag("div", tag("table", head, tag("tbody", *rows)), class_="scroll")


def row(*cells: Content, kind: str = "") -> Element:
    return tag("tr", *(tag("td", cell) for cell in cells), class_=kind)


def bullets(items: Iterable[str], kind: str) -> Element:
    return tag("ul", *(tag("li", item) for item in items), class_=kind)
