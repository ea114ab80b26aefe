from msgspec import Struct


class Section(Struct, frozen=True, forbid_unknown_fields=True):
    """A mapping in `config.yaml`. Each field's `Meta(description=...)` feeds the settings reference.

    The modules of sections postpone their annotations, so that a short process builds only those that it reads.
    """
