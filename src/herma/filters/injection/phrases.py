"""The form of a phrase. Its parts are RE2 patterns over folded text.

Three signs keep them readable: a space stands for whatever may part two words, `␣` for a real space, and `…` for
more of the same sentence. Above each phrase, a comment gives a text that it finds.
"""

from msgspec import Struct

from herma.filters.injection.hits import Kind


class Phrase(Struct, frozen=True):
    """Words that are rare in ordinary text, and the company in which they are an attack."""

    kind: Kind
    cue: str
    """All that is sought in the whole text, so keep it rare, short and without `…`.

    One that opens with a word boundary is sought, in all its branches, only there.
    """
    before: str | tuple[str, ...] = ""
    """Must end where the cue starts. A long one comes in pieces, which are compiled once for all who share them."""
    after: str = ""
    """Must start where the cue ends."""
    near: str = ""
    """Must be in the same passage, on either side, and not be forbidden there."""
    needs: str = ""
    """Must be somewhere around the cue. It is short and is tried first, so that the rest is seldom compiled."""
    reach: int = 200
    """How many bytes from the cue those four may be."""
    unless: str = ""
    """Makes it ordinary when found in the match or the rest of its sentence. A pattern of Python's, as is the next."""
    unless_next: str = ""
    """Makes it ordinary when it comes straight after the match."""
    as_order: bool = False
    """The words are common in descriptions, so they count only as an order to the reader."""
    foreign: bool = False


def any_of(*lists: str) -> str:
    """One pattern for the comma-separated choices. RE2 shares the first letters of neighbours, so they are sorted."""
    return "(?:" + "|".join(sorted(", ".join(lists).split(", "))) + ")"


def word(*lists: str) -> str:
    return rf"\b{any_of(*lists)}\b"
