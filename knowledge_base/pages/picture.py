"""Where each box and line goes in the picture of a card's neighbours. The template draws it as SVG."""

from itertools import accumulate
from typing import NamedTuple
from unicodedata import east_asian_width

from django.utils.translation import gettext_lazy as _

from knowledge_base.neighbors import Neighbor

_WIDTH, _BOX_WIDTH, _CENTRE_WIDTH, _BOX_HEIGHT, _ROW = 760, 236, 180, 44, 54
_LABELS = {
    "replaced_by": _("replaces this card"),
    "replaces": _("retired for this card"),
    "amends": _("the card to change"),
    "links_to": _("linked from this card"),
    "linked_from": _("links to this card"),
    "shared_tags": _("shares tags"),
    "similar": _("similar"),
}
_INWARD, _OUTWARD = ("linked_from", "replaces"), ("links_to", "replaced_by", "amends")


class Box(NamedTuple):
    card: Neighbor
    title: str
    label: object
    x: int
    y: int
    path: str
    is_directed: bool


class Picture(NamedTuple):
    title: str
    height: int
    boxes: list[Box]
    width: int = _WIDTH
    box_width: int = _BOX_WIDTH
    box_height: int = _BOX_HEIGHT
    centre_width: int = _CENTRE_WIDTH
    centre_x: int = (_WIDTH - _CENTRE_WIDTH) // 2

    @property
    def centre_y(self) -> int:
        return (self.height - _BOX_HEIGHT) // 2


def draw(title: str, neighbors: list[Neighbor]) -> Picture:
    """What points to the card is on its left, and what it points to on its right. The rest even out the sides."""
    left = [card for card in neighbors if card.relation in _INWARD]
    right = [card for card in neighbors if card.relation in _OUTWARD]
    for card in neighbors:
        if card.relation not in _INWARD + _OUTWARD:
            min(left, right, key=len).append(card)
    height = _ROW * max(len(left), len(right))
    boxes = [
        _box(card, side is left, height // 2 + _ROW * (2 * row + 1 - len(side)) // 2, height // 2)
        for side in (left, right)
        for row, card in enumerate(side)
    ]
    return Picture(_clipped(title, 24), height, boxes)


def _box(card: Neighbor, is_left: bool, y: int, centre_y: int) -> Box:
    x = 1 if is_left else _WIDTH - _BOX_WIDTH - 1
    if is_left:
        (x0, y0), (x1, y1) = (x + _BOX_WIDTH, y), ((_WIDTH - _CENTRE_WIDTH) // 2, centre_y)
    else:
        (x0, y0), (x1, y1) = ((_WIDTH + _CENTRE_WIDTH) // 2, centre_y), (x, y)
    bend = (x0 + x1) // 2
    path = f"M{x0} {y0}C{bend} {y0} {bend} {y1} {x1 - 6} {y1}H{x1}"
    is_directed = card.relation in _INWARD + _OUTWARD
    return Box(card, _clipped(card.title, 35), _LABELS[card.relation], x, y - _BOX_HEIGHT // 2, path, is_directed)


def _clipped(text: str, columns: int) -> str:
    """SVG does not wrap text. A Chinese character is two columns wide."""
    widths = accumulate(2 if east_asian_width(character) in "WF" else 1 for character in text)
    fitting = sum(width <= columns for width in widths)
    return text if fitting == len(text) else text[: fitting - 1].rstrip() + "…"
