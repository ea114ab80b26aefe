"""ssh, kubectl, aws and their kind. A person approves each exact call, so it must not run more than it shows."""

import os
import re

from herma.guard.host_tools.host import Host
from herma.guard.host_tools.staging import Stage, leaves_folder
from herma.model import HermaError
from herma.shell.launchers.remote import SSH_OPTIONS
from herma.shell.options import Options

VARIABLES = ("AWS_PROFILE", "AWS_REGION", "AWS_DEFAULT_REGION", "CLOUDSDK_CORE_PROJECT", "HELM_NAMESPACE")
_SCP_OPTIONS = "-c -D -F -i -J -l -o -P -S -X"
_SSH_REFUSED = {"ssh": ("-F", "-I", "-E", "-S", "-O"), "scp": ("-F", "-S", "-D")}
_SSH_SETTINGS = """
    addressfamily batchmode compression connectionattempts connecttimeout identitiesonly identityfile loglevel
    passwordauthentication port preferredauthentications proxyjump requesttty serveralivecountmax serveraliveinterval
    stricthostkeychecking user
"""
_KUBECTL = """
    annotate api-resources api-versions apply attach auth autoscale certificate cluster-info config cordon cp create
    debug delete describe diff drain events exec explain expose get label logs patch port-forward replace rollout run
    scale set taint top uncordon version wait
"""
_HELM = "get history install list ls pull repo rollback search show status test uninstall delete upgrade"
_KUBE_VALUED = "-n --namespace --context --kube-context --cluster --user --request-timeout"
_BUILT_IN = {"kubectl": _KUBECTL, "helm": _HELM}
# These run a program, take settings from a file that could name one, change the host's settings, or print a token.
_REFUSED = {
    "kubectl": r"--kubeconfig|--kuberc|--raw$|--flatten|--enable-(?:helm|exec|alpha)|^set-c(?:luster|redentials)$",
    "helm": r"--kubeconfig|--post-renderer|--repository-config|--registry-config",
    "aws": r"^(?:export-credentials|get-(?:session-)?token|get-login-password|update-kubeconfig|credential_process)$",
    "gcloud": r"--flags-file|--log-http|--ssh-flag|--scp-flag|^print-\w+-token$|^(?:config-helper|components|docker)$",
    "az": r"^(?:get-access-token|extension|alias)$",
}
_PATH_IN_WORD = r"(--?[\w-]+=(?:[\w.-]+=)?@?|[\w.-]+=@?|@|-[a-zA-Z](?=[./])|)((?:fileb?://)?)(.+)"


def _ssh_options(name: str, args: list[str]) -> Options:
    options = Options(args, SSH_OPTIONS if name == "ssh" else _SCP_OPTIONS, leading=name == "ssh")
    if name == "ssh":
        options.given += Options(options.operands[1:], SSH_OPTIONS, leading=True).given
    return options


def refusal(name: str, args: list[str]) -> str:
    own = args[: args.index("--")] if "--" in args and name == "kubectl" else args
    if name in _SSH_REFUSED:
        options = _ssh_options(name, args)
        found = [option for option, _ in options.given if option in _SSH_REFUSED[name]]
        settings = (
            re.split(r"[\s=]", each.strip())[0] for each in options.values("-o") if not each.endswith("File=/dev/null")
        )
        found += [f"-o {setting}" for setting in settings if setting.lower() not in _SSH_SETTINGS.split()]
    else:
        found = [word for word in own if re.match(_REFUSED[name], word)]
        verbs = Options(own, _KUBE_VALUED).operands
        if name in _BUILT_IN and verbs[:1] and verbs[0] not in _BUILT_IN[name].split():
            found.append(verbs[0])
        if verbs[:2] in (["config", "set"], ["configure", "set"], ["configure", "get"], ["configure", "import"]):
            found.append(" ".join(verbs[:2]))
    reason = "it could run a program there, change its settings or print a credential"
    return f"`{name}` may not run on the host with `{found[0]}`: {reason}." if found else ""


def run(host: Host, name: str, args: list[str]) -> int:
    stage, args = Stage(host), list(args)

    def staged(path: str, *, is_target: bool) -> str:
        """Any other path is the host's own, as the person saw it."""
        whole = os.path.normpath(os.path.join(host.call.cwd, path))
        seen = host.plan.host_path(whole) or whole
        if leaves_folder(path) and not host.plan.is_exposed(seen) and not host.plan.is_exposed(os.path.dirname(whole)):
            return path if path.startswith("/") else whole
        if is_target and stage.kind(path) != "file":
            return stage.target(path)
        return stage.copy(path) if os.path.lexists(seen) else stage.place(path)

    if name == "ssh":
        keys = _ssh_options(name, args).values("-i")
        args = [staged(word, is_target=False) if word in keys else word for word in args]
    end = args.index("--") if "--" in args and name == "kubectl" else len(args)
    unsafe = (f"{host.session.config.workspace}/", *host.plan.sealed)
    copies = name == "scp" or not {"cp", "sync", "mv"}.isdisjoint(args[:3])
    last = max((at for at, word in enumerate(args[:end]) if not word.startswith("-")), default=0)
    for at, word in enumerate(args[:end] if name != "ssh" else ()):
        if (found := re.fullmatch(_PATH_IN_WORD, word)) and not re.match(r"-|[^/]*:", found[3]):
            args[at] = found[1] + found[2] + staged(found[3], is_target=copies and at == last)
        # Left as it is, such a path would be followed by the host, links and all.
        rest = args[at].replace(host.folder, "")
        if re.search(r"(?:^|[=@,/])\.\./", rest) or any(path in rest for path in unsafe):
            raise HermaError(f"{word} names a path in a way that cannot be followed. Give it as a plain argument.")
    with_input = name == "ssh" or any(re.fullmatch(r"(?:.*=|-f)?-|-t?it?|--stdin", word) for word in args)
    code = host.run([name, *args], with_input=with_input)
    stage.hand_back()
    return code
