"""How an installed hook starts: `python -IS PACKAGE_FOLDER hook HOST`. Everything else is the `herma` command's."""

import os
import sys


def _find_libraries() -> None:
    """Does the part of `site`'s work that a plain virtual environment needs: no `.pth` file is looked for or run."""
    prefix = os.path.dirname(os.path.dirname(sys.executable))
    libraries = f"{prefix}/lib/python{sys.version_info.major}.{sys.version_info.minor}/site-packages"
    try:
        with open(f"{prefix}/pyvenv.cfg", "rb") as settings:
            is_plain = b"include-system-site-packages = false" in settings.read()
    except OSError:
        is_plain = False
    package = sys.path.pop(0)  # Python has put it first.
    if is_plain and os.path.isdir(f"{libraries}/msgspec"):
        sys.prefix = sys.exec_prefix = prefix
        sys.path.append(libraries)
    else:
        import site

        site.main()
    sys.path.append(os.path.dirname(package))


if __name__ == "__main__":
    if __package__ or sys.argv[1:2] != ["hook"]:
        sys.exit("herma: use the `herma` command.")
    _find_libraries()
    from herma.hosts.supervisor import run_hook

    run_hook(sys.argv[2:])
