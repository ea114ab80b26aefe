"""The start of a runner that confines nothing."""

from herma.backends.inside.reaper import fork_runner
from herma.backends.inside.runner import Runner


def main(shell: str) -> None:
    fork_runner()
    Runner(shell).serve()
