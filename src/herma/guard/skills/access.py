"""What an agent may do with skills: list, view, run and write them."""

import io
import os
from contextlib import suppress
from typing import TYPE_CHECKING

from msgspec.structs import replace

from herma.guard.gate import Refused
from herma.guard.skills.bundle import Bundle, File
from herma.guard.skills.header import MANIFEST, plain_name
from herma.guard.skills.library import Library, Record, Skill
from herma.model import Action, ActionKind, Finding, HermaError, Reach, Rule, Verdict
from herma.policy.places import is_within

if TYPE_CHECKING:
    from herma.guard.api import Guard

WRITE = Rule(
    "skill.write",
    Verdict.ASK,
    Reach.GUARD,
    "A skill steers later sessions.",
    "Show the user the procedure, and let them decide whether to keep it.",
)
DOUBTFUL = Rule(
    "skill.doubtful",
    Verdict.ASK,
    Reach.GUARD,
    "The skill holds code that reaches beyond a project, or that cannot be read.",
    "Leave that part out, or explain it to the user.",
)
DANGEROUS = Rule(
    "skill.dangerous",
    Verdict.DENY,
    Reach.GUARD,
    "The skill would send secrets away, take over a model, or destroy data.",
    "Leave that part out.",
)
VARIABLES = Rule(
    "consent.skill-variables",
    Verdict.ASK,
    Reach.GUARD,
    "The skill asks for these variables. Every later command of this session could read them.",
    "Tell the user which variables the skill needs.",
)
RULES = (WRITE, DOUBTFUL, DANGEROUS, VARIABLES)
_UNPACK = 'cd "$(mktemp -d)" && tar -xf - && pwd'


class Skills:
    def __init__(self, guard: "Guard") -> None:
        self._guard = guard
        self._session = guard.gate.session
        self._library = Library(self._session)
        self._passed: set[str] = set()

    def catalogue(self) -> str:
        """One line for each skill that can be loaded, fit for a prompt. The operator is told of the others."""
        try:
            skills = self._library.skills()
        except HermaError as error:
            self._session.notify_once(str(error))
            return ""
        lines: dict[str, str] = {}
        for skill in skills:
            if skill.header and skill.state in ("ready", "unscanned"):
                line = f"- {skill.name}: {skill.header.description}"
                if skill.state == "unscanned":
                    line = self._guard.scan(line, skill.name).text
                lines.setdefault(skill.name, line if skill.level == "builtin" else self._guard.redact(line))
        if withheld := [f"{each.name} ({each.state})" for each in skills if each.state not in ("ready", "unscanned")]:
            names = ", ".join(withheld[:5]) + f" and {len(withheld) - 5} more" * (len(withheld) > 5)
            self._session.notify_once(f"Skills that are not loaded: {names}. To review them: herma skills trust")
        return "\n".join(lines.values())

    def view(self, name: str, path: str = "") -> str:
        """One file's text. Viewing SKILL.md also makes the skill ready to run."""
        skill, bundle = self._load(name)
        if (path := path or MANIFEST) not in bundle.files or (text := bundle.text(path)) is None:
            raise HermaError(f"{skill.name} has no such text file.")
        findings = self._objections(bundle, skill.name) if skill.state == "unscanned" else []
        with self._guard.gate.effect(Action(ActionKind.READ, os.path.join(skill.folder, path)), findings):
            parts = [self._guard.scan(self._guard.redact(text), f"{skill.name}/{path}").text]
        if path == MANIFEST:
            parts += [self._lay_out(bundle), self._pass_variables(skill, bundle)]
        return "\n\n".join(filter(None, parts))

    def write(self, name: str, path: str, text: str) -> str:
        name, path, settings = plain_name(name), path or MANIFEST, self._guard.config.settings.skills
        existing = self._own(name)
        files = dict(self._load(name)[1].files) if existing else {}
        if not files and path != MANIFEST:
            raise HermaError(f"Write the skill's {MANIFEST} first.")
        text = self._guard.redact(text.encode(errors="replace").decode())
        bundle = Bundle.of((files | {path: File(text.encode(), text.startswith("#!"))}).items())
        if (header := bundle.header(name)).name != name:
            raise HermaError(f"The name in {MANIFEST} must be {name}.")
        findings = self._objections(bundle, name) if settings.guard_agent_created else []
        if settings.write_approval:
            findings.append(WRITE.finding(f"writes {path} of {name}", name))
        with self._guard.gate.effect(Action(ActionKind.SKILL, f"{name}/{path}\n{text}"), findings):
            header = replace(header, description=self._guard.scan(header.description, name).text)
            self._library.install(bundle, Record(bundle.sha256, header, "agent"), existing.folder if existing else "")
        return f"Saved {path} of {name}."

    def delete(self, name: str) -> str:
        if not (skill := self._own(name := plain_name(name))):
            raise HermaError(f"There is no skill {name}.")
        asks = self._guard.config.settings.skills.write_approval
        findings = [WRITE.finding(f"deletes {name}", f"deleting {name}")] if asks else []
        with self._guard.gate.effect(Action(ActionKind.SKILL, f"delete {name}"), findings):
            self._library.remove(skill)
        return f"Deleted {name}."

    def _own(self, name: str) -> Skill | None:
        skill = self._library.find(name)
        if skill is None and not os.path.lexists(os.path.join(self._library.folder, name)):
            return None
        if skill is None or skill.level != "agent" or not is_within(skill.folder, self._library.folder):
            raise HermaError(f"{name} was not written by you, so you cannot change it. Choose another name.")
        return skill

    def _load(self, name: str) -> tuple[Skill, Bundle]:
        skill = self._library.find(name)
        if skill is None:
            raise HermaError(f"There is no skill {name[:80]!r}.")
        if skill.state in ("ready", "unscanned"):
            bundle = Bundle.read(skill.folder)
            if skill.record is None or skill.record.sha256 == bundle.sha256:
                return skill, bundle
        self._session.notify_once(f"The skill {skill.name} is not loaded. Review it: herma skills trust {skill.name}")
        raise HermaError(f"The skill {name} cannot be used until the operator has reviewed it as it is now.")

    def _objections(self, bundle: Bundle, name: str) -> list[Finding]:
        from herma.guard.skills.scanning import Severity, scan_skill

        rules = {Severity.CAUTION: DOUBTFUL, Severity.DANGER: DANGEROUS}
        return [
            rules[sign.severity].finding(f"{sign.place}: {sign.reason}", f"{name} with SHA-256 {bundle.sha256}")
            for sign in scan_skill(bundle)[:20]
            if sign.severity in rules
        ]

    def _lay_out(self, bundle: Bundle) -> str:
        """Commands cannot see Herma's home, so they get a copy, by the same route as any command on any backend."""
        import tarfile

        if len(bundle.files) == 1:
            return ""
        archive = io.BytesIO()
        with tarfile.open(fileobj=archive, mode="w") as tar:
            for path, file in bundle.files.items():
                entry = tarfile.TarInfo(path)
                entry.size, entry.mode = len(file.data), 0o700 if file.is_executable else 0o600
                tar.addfile(entry, io.BytesIO(file.data))
        result = self._guard.run(f"({_UNPACK})", stdin=archive.getvalue())
        others = self._guard.scan(", ".join([path for path in bundle.files if path != MANIFEST][:100])).text
        if result.exit_code:
            return f"Its other files can be viewed, but not run ({result.output.strip()}): {others}"
        return f"For commands, the skill's files are in {result.output.strip().splitlines()[-1]} : {others}"

    def _pass_variables(self, skill: Skill, bundle: Bundle) -> str:
        """Exports carry over between commands. The value goes by standard input, so no record holds it."""
        from herma.approvals.request import Choice
        from herma.guard.consent import ask_consent

        config, header = self._guard.config, bundle.header(skill.name)
        # A bound credential reaches commands as a placeholder already.
        wanted = [
            name for name in header.variables if name not in (*self._passed, *config.settings.network.credentials)
        ]
        wanted = [name for name in wanted if self._session.environ.get(name, "") != config.variable(name)]
        lent = [name for name in wanted if self._session.lends_credentials and not name.startswith("HERMA_")]
        values = {name: value for name in lent if (value := config.variable(name))}
        agreed = set(skill.record.variables if skill.record else ())
        if new := sorted(values.keys() - agreed):
            action = Action(ActionKind.SKILL, f"pass {', '.join(new)} to commands, for the skill {skill.name}")
            with suppress(Refused):
                choice = ask_consent(self._guard.gate, action, VARIABLES.finding(", ".join(new), action.text))
                agreed.update(new)
                if choice is Choice.ALWAYS:
                    record = skill.record or Record(bundle.sha256, header, skill.level)
                    self._library.accept(skill.folder, replace(record, variables=tuple(sorted(agreed))))
        for name in agreed & values.keys():
            self._session.secrets.add(values[name])
            command = f"IFS= read -r -d '' {name} && export {name}"
            if not self._guard.run(command, stdin=os.fsencode(values[name]) + b"\0").exit_code:
                self._passed.add(name)
        if values.keys() - agreed:
            self._session.notify_once(f"To give the skill {skill.name} its variables: herma skills trust {skill.name}")
        missing = [name for name in wanted if name not in self._passed]
        return f"These variables are not available to commands: {', '.join(missing)}." if missing else ""
