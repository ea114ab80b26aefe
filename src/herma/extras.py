"""Says how to add an optional part of Herma."""


def install_line(extra: str) -> str:
    """From where Herma itself came, since the project's name on a package index could be someone else's."""
    import shlex
    from importlib.metadata import distribution

    from herma.installation import NAME, install_command

    return shlex.join(install_command(distribution(NAME), [extra]))
