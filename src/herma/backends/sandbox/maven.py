"""Maven's settings, with their mirrors and repositories but without their log-ins."""

from xml.etree import ElementTree

# A profile's properties and a server's configuration can hold a password under any name.
_LEFT_OUT = frozenset(("servers", "proxies", "properties", "localRepository"))


def without_credentials(text: str) -> str:
    """Comments are dropped too. Settings that cannot be read become empty ones."""
    try:
        root = ElementTree.fromstring(text.lstrip())
    except (ElementTree.ParseError, ValueError):
        return "<settings/>"
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
        element.attrib.clear()
    for element in list(root.iter()):
        element[:] = [child for child in element if child.tag not in _LEFT_OUT]
    return ElementTree.tostring(root, encoding="unicode")
