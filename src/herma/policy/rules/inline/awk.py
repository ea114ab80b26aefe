"""awk: the files that it reads, and its `system`, pipes, redirections and `getline`."""

import re

from herma.policy.rules import text_tools, unseen, writing
from herma.policy.rules.inline.sed import scripts_in
from herma.policy.scene import Scene
from herma.shell.command import Command
from herma.shell.marks import SECRET, UNKNOWN, derived_from, is_foreign, plain
from herma.shell.options import Options

_VALUED = "-F -v -f -e -i -E -l --field-separator --assign --file --source --include"


def judge(command: Command, scene: Scene) -> str | None:
    options = Options(command.args, _VALUED, leading=True)
    operands, paths = options.operands, options.values("-f", "--file", "-E")
    programs = options.values("-e", "--source") + [text for path in paths for text in scripts_in(path, command, scene)]
    if not (programs or paths):
        programs, operands = operands[:1], operands[1:]
    settings = options.values("-v", "--assign") + [word for word in operands if re.match(r"\w+=", word)]
    files = [word for word in operands if not re.match(r"\w+=", word)]
    outputs = [text_tools.read_all(scene, command, files) or ""]
    for path in files if any("inplace" in name for name in options.values("-i", "--include")) else ():
        writing.write(scene, command, path, edits=True)
    for program in map(plain, programs):
        if is_foreign(program):
            unseen.flag_unknown_code(scene, command, "`awk` is given code", program)
        if re.search(r"system|getline|[|>]", program) and re.search(r"system|getline|print", program):
            from herma.policy.rules.inline.awk_program import Program

            record = derived_from(command.stdin or "", *outputs)
            outputs.append(Program(scene, command, program, settings, record).judge())
        if re.search(r"in\s+ENVIRON", program):
            outputs.append(SECRET)
    output = derived_from(*outputs)
    return None if output == UNKNOWN else derived_from(output, command.stdin or "")
