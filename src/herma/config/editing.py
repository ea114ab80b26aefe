"""Changes to `config.yaml` and `.env`: one writer at a time, checked first, and replaced in one step."""

import os
from collections.abc import Callable
from typing import Any, get_args, get_origin

import msgspec

from herma.config import splicing
from herma.config.cache import forget
from herma.config.files import decode_text, read_bytes, write_atomically
from herma.config.home import CONFIG_FILE, ENV_FILE
from herma.config.keys import all_fields, alternatives, canonical, flatten, is_section, unknown
from herma.config.loading import Config
from herma.config.locking import locked
from herma.config.reading import Reader, read_settings
from herma.config.schema import Settings
from herma.config.syntax import Node, parse
from herma.config.variables import bindings, check_variable, read_variables
from herma.model import HermaError

Profile = Config | str | os.PathLike[str]


def resolve_key(key: str) -> tuple[list[str], Any]:
    """The key's parts as the schema spells them, and its type. It may name one entry of a free-form mapping."""
    fields = dict(all_fields())
    if canonical(key) in fields:
        return canonical(key).split("."), fields[canonical(key)].type
    for name, field in fields.items():
        for option in alternatives(field.type):
            if get_origin(option) is dict and canonical(key).startswith(f"{name}."):
                inner, annotation = _inside_entry(key.strip()[len(name) + 1 :], get_args(option)[1])
                return [*name.split("."), *inner], annotation
    raise HermaError(unknown(canonical(key)))


def _inside_entry(key: str, entry: Any) -> tuple[list[str], Any]:
    """`github.env.TOKEN`, under mcp_servers. An entry's own name may hold dots too."""
    fields = dict(all_fields(entry)) if is_section(entry) else {}
    parts = key.split(".")
    for at in range(1, len(parts)):
        if field := fields.get(canonical(parts[at])):
            path, rest, option = [".".join(parts[:at]), field.name], parts[at + 1 :], alternatives(field.type)[0]
            if not rest:
                return path, field.type
            if get_origin(option) is dict:
                return [*path, ".".join(rest)], get_args(option)[1]
    return [key], entry


def set_setting(profile: Profile, key: str, value: object) -> None:
    """A string is read as if typed: "60" sets a number, and "[a, b]" a list."""
    path, annotation = resolve_key(key)
    node = _as_node(value)
    if isinstance(value, str) and str not in alternatives(annotation):
        typed = value.strip()
        if typed.startswith(("[", "{")) or typed.lower() == "null":
            node = parse("The value", typed, aliases=False)
    checked = _checked(node, annotation, path)
    _edit_settings(profile, path, lambda text, root: splicing.put(text, root, path, checked))


def unset_setting(profile: Profile, key: str) -> bool:
    """Back to the default. It takes a key that the schema lacks too, to remove a typo. False if it was not set."""
    path = key.strip().split(".")
    return _edit_settings(
        profile,
        path,
        lambda text, root: splicing.put(text, root, path, splicing.ABSENT) if splicing.find(root, path) else text,
    )


def add_to_list(profile: Profile, key: str, item: object) -> bool:
    """False if the item was there already."""
    path, annotation, checked = _list_item(key, item)

    def add(text: str, root: Node) -> str:
        node, items = _list_at(root, path, annotation)
        if checked in items:
            return text
        if node and node.kind == "list" and node.plain:
            return splicing.append_item(text, node, checked)
        return splicing.put(text, root, path, [*items, checked])

    return _edit_settings(profile, path, add)


def remove_from_list(profile: Profile, key: str, item: object) -> bool:
    """False if the item was not there."""
    path, annotation, checked = _list_item(key, item)

    def remove(text: str, root: Node) -> str:
        node, items = _list_at(root, path, annotation)
        kept = [other for other in items if other != checked]
        if kept == items:
            return text
        if node and kept and node.kind == "list" and node.plain:
            doomed = [child for child, other in zip(node.children, items, strict=True) if other == checked]
            return splicing.drop_items(text, doomed)
        return splicing.put(text, root, path, kept)

    return _edit_settings(profile, path, remove)


def set_variable(profile: Profile, name: str, value: str | None) -> None:
    """Set a variable in `.env`, or remove it with None."""
    path = os.path.join(_folder(profile), ENV_FILE)
    line = ""
    if value is not None:
        check_variable(name, value)
        line = f"{name}={_quoted(value)}\n"
        if read_variables(path, line.encode(errors="replace")) != {name: value}:
            raise HermaError(f"The value of {name} is not UTF-8 text, so it cannot be saved.")
    with locked(_folder(profile)):
        pieces = []
        for key, _, (source, _), _ in bindings(path, read_bytes(path) or b""):
            if key is None or key.upper() != name.upper():
                pieces.append(source if source.endswith("\n") else source + "\n")
                continue
            comment = _inline_comment(path, source)
            kept = line.removesuffix("\n") + comment
            pieces.append(source.removesuffix(source.lstrip()) + (kept.strip() + "\n" if kept else ""))
            line = ""
        data = ("".join(pieces) + line).encode()
        if value is not None and {b.key: b.value for b in bindings(path, data)}.get(name) != value:
            raise HermaError(f"{path} has an unclosed quote. Mend it with `herma config edit --env`.")
        write_atomically(path, data)
        forget(_folder(profile), ENV_FILE)


def check_file(path: str, data: bytes) -> None:
    (read_variables if os.path.basename(path) == ENV_FILE else read_settings)(path, data)


def replace_file(profile: Profile, name: str, before: bytes, after: bytes) -> None:
    """Save a whole file that was edited by hand, unless it is invalid or has changed since `before` was read."""
    path = os.path.join(_folder(profile), name)
    check_file(path, after)
    with locked(_folder(profile)):
        if (read_bytes(path) or b"") != before:
            raise HermaError(f"{path} was changed by something else while you were editing it.")
        write_atomically(path, after)
        forget(_folder(profile), name)


def _edit_settings(profile: Profile, key: list[str], change: Callable[[str, Node], str]) -> bool:
    path = os.path.join(_folder(profile), CONFIG_FILE)
    with locked(_folder(profile)):
        data = read_bytes(path) or b""
        try:
            before = decode_text(path, data)
            before += "\n" if before and not before.endswith("\n") else ""
            root = parse(path, before)
        except HermaError as error:
            raise HermaError(f"{error} `herma config edit` opens the file.") from None
        after = change(before, root)
        if after == before:
            return False
        _check_edit(path, ".".join(key), root, after)
        write_atomically(path, after.replace("\n", "\r\n" if b"\r\n" in data else "\n").encode())
    return True


def _check_edit(path: str, key: str, before: Node, after: str) -> None:
    """An edit may leave old faults to be mended later, but must add none and touch no other setting."""
    refusal = f"{key} cannot be changed without disturbing the rest of {path}. Use `herma config edit`."

    def survey(root: Node) -> tuple[dict[str, Any], set[str]]:
        reader = Reader()
        values = flatten(reader.read(root, Settings, "") or {})
        others = {
            name: value
            for name, value in values.items()
            if not f"{canonical(name)}.".startswith(f"{canonical(key)}.")
            and not (canonical(key).startswith(f"{name}.") and not value)
        }
        return others, {problem.message for problem in reader.problems}

    try:
        others, problems = survey(parse(path, after))
    except HermaError:
        raise HermaError(refusal) from None
    old_others, old_problems = survey(before)
    if added := problems - old_problems:
        raise HermaError(f"{path} is unchanged: {min(added)}")
    if others != old_others:
        raise HermaError(refusal)


def _list_item(key: str, item: object) -> tuple[list[str], Any, Any]:
    path, annotation = resolve_key(key)
    return path, annotation, _checked(_as_node([item]), annotation, path)[0]


def _list_at(root: Node, path: list[str], annotation: Any) -> tuple[Node | None, list[Any]]:
    """A list that the file does not give starts from its default, so that adding to it drops nothing."""
    node = splicing.find(root, path)
    if node is None:
        items = flatten(msgspec.to_builtins(Settings())).get(".".join(path))
    else:
        items = _checked(node, annotation, path)
    if isinstance(items, dict):
        raise HermaError(f"{'.'.join(path)} is written as a mapping. Name the list inside it.")
    return node, list(items or ())


def _checked(node: Node, annotation: Any, path: list[str]) -> Any:
    reader = Reader()
    value = reader.read(node, annotation, ".".join(path))
    if reader.problems:
        raise HermaError(reader.problems[0].message)
    return value


def _as_node(value: object) -> Node:
    value = msgspec.to_builtins(value)
    if isinstance(value, dict):
        return Node("mapping", children=tuple(_as_node(part) for pair in value.items() for part in pair))
    if isinstance(value, list | tuple):
        return Node("list", children=tuple(map(_as_node, value)))
    return Node("scalar", text="null" if value is None else str(value), plain=value is None)


def _quoted(value: str) -> str:
    if "\r" in value or "\n" in value:
        return '"' + value.translate(str.maketrans({"\\": "\\\\", '"': '\\"', "\r": "\\r", "\n": "\\n"})) + '"'
    return "'" + value.replace("\\", "\\\\").replace("'", "\\'") + "'"


def _inline_comment(path: str, source: str) -> str:
    """The longest tail that starts at a '#' and can go without changing the value."""

    def meaning(text: str) -> list[tuple[str | None, str | None]]:
        return [(binding.key, binding.value) for binding in bindings(path, text.encode())]

    marks = (at for at, char in enumerate(source) if char == "#")
    return next((f"  {source[at:].rstrip()}" for at in marks if meaning(source[:at]) == meaning(source)), "")


def _folder(profile: Profile) -> str:
    return profile.profile_dir if isinstance(profile, Config) else os.fspath(profile)
