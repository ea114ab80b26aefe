"""One pod a session, placed by the cluster, through the user's own `kubectl`."""

import contextlib
import json
import time
from functools import cached_property
from typing import Any

from herma.backends.channel import Channel
from herma.backends.remote.programs import Failed, Program, ProgramChannel, Removal
from herma.backends.remote.venue import IDLE, TEMP_MEGABYTES, WORKSPACE, Venue, is_orphan, new_name, process_label

LABELS = {"app.kubernetes.io/managed-by": "herma", "app.kubernetes.io/component": "session"}
_PROCESS = "herma.dev/process"
_HOME = "/home/herma"
_USER = 65532
_READY_SECONDS = 600
_HOPELESS = ("ErrImage", "ImagePull", "InvalidImageName", "CreateContainer", "RunContainer")
# Credential plug-ins of the managed clusters read these.
_GRANTED = ("KUBE", "AWS_", "AZURE_", "AAD_", "GOOGLE_", "CLOUDSDK_")

# Nothing in and nothing out. Commands reach the egress proxy through `kubectl exec`, which no policy governs.
NETWORK_POLICY: dict[str, Any] = {
    "apiVersion": "networking.k8s.io/v1",
    "kind": "NetworkPolicy",
    "metadata": {"name": "herma-sessions"},
    "spec": {"podSelector": {"matchLabels": LABELS}, "policyTypes": ["Ingress", "Egress"]},
}


class Kubernetes(Venue):
    name = "kubernetes"
    pod = ""
    _removal: Removal | None = None

    @cached_property
    def _kubectl(self) -> Program:
        kubectl = Program(self, ["kubectl"], _GRANTED)
        for option in ("context", "namespace"):
            if value := getattr(self.settings, f"kubernetes_{option}").strip():
                kubectl.argv.append(f"--{option}={value}")
        return kubectl

    def manifest(self, name: str) -> dict[str, Any]:
        settings = self.settings
        limits = {
            "cpu": f"{max(round(settings.container_cpu * 1000), 1)}m",
            "memory": f"{settings.container_memory}Mi",
            "ephemeral-storage": f"{settings.container_disk}Mi",
        }
        # A session mostly waits, so it reserves little. Unset, these would be as large as the limits.
        requests = {
            "cpu": f"{min(max(round(settings.container_cpu * 1000), 1), 100)}m",
            "memory": f"{min(settings.container_memory, 256)}Mi",
            "ephemeral-storage": f"{min(settings.container_disk, 256)}Mi",
        }
        in_memory = {"medium": "Memory", "sizeLimit": f"{TEMP_MEGABYTES}Mi"}
        folders = {WORKSPACE: {}, _HOME: {}, "/tmp": in_memory, "/var/tmp": in_memory}
        container = {
            "name": "session",
            "image": settings.kubernetes_image.strip(),
            "command": ["sh", "-c", IDLE],
            "env": [{"name": "HOME", "value": _HOME}],
            "resources": {"limits": limits, "requests": requests},
            "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
            "volumeMounts": [{"name": f"folder-{at}", "mountPath": path} for at, path in enumerate(folders)],
        }
        spec = {
            "restartPolicy": "Never",
            "activeDeadlineSeconds": settings.container_lifetime,
            "terminationGracePeriodSeconds": 1,
            "automountServiceAccountToken": False,
            "enableServiceLinks": False,
            "securityContext": {
                "runAsNonRoot": True,
                **dict.fromkeys(("runAsUser", "runAsGroup", "fsGroup"), _USER),
                "seccompProfile": {"type": "RuntimeDefault"},
            },
            "containers": [container],
            "volumes": [{"name": f"folder-{at}", "emptyDir": kind} for at, kind in enumerate(folders.values())],
        }
        if runtime := settings.kubernetes_runtime_class.strip():
            spec["runtimeClassName"] = runtime
        metadata = {"name": name, "labels": {**LABELS, _PROCESS: process_label()}}
        return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}

    def _get(self, *arguments: str) -> dict[str, Any]:
        """Empty for what does not exist."""
        found: dict[str, Any] = json.loads(
            self._kubectl.call("get", *arguments, "--ignore-not-found", "-ojson")[0] or "{}"
        )
        return found

    def _submit(self, manifest: dict[str, Any]) -> None:
        self._kubectl.call("create", "--validate=false", "--filename=-", stdin=json.dumps(manifest).encode())

    def open_shells(self, count: int) -> list[Channel]:
        if not self.pod:
            try:
                self.create()
                self._wait()
            except BaseException:
                self.close()
                raise
        arguments = ["exec", "--stdin", "--container=session", self.pod, "--", "sh"]
        return [ProgramChannel(self._kubectl, arguments) for _ in range(count)]

    def create(self) -> None:
        """The policy comes first, so that the pod is never without it."""
        self._close_network()
        self._remove_orphans()
        self.pod = new_name()
        self._removal = Removal(self._kubectl, [*self._kubectl.argv, "delete", "pod", "--wait=false", self.pod])
        self._submit(self.manifest(self.pod))

    def _close_network(self) -> None:
        name = NETWORK_POLICY["metadata"]["name"]
        if not (policy := self._get("networkpolicy", name)):
            try:
                return self._submit(NETWORK_POLICY)
            except Failed:
                # Another session may have been quicker.
                if not (policy := self._get("networkpolicy", name)):
                    raise
        if policy.get("spec") != NETWORK_POLICY["spec"]:
            raise Failed(f"the NetworkPolicy {name} no longer closes the pods' network. Restore it, or delete it")
        return None

    def _remove_orphans(self) -> None:
        """Pods past their deadline stay listed until somebody deletes them."""
        pods = self._get("pods", "--selector=" + ",".join(map("=".join, LABELS.items()))).get("items", [])
        if orphans := [
            pod["metadata"]["name"]
            for pod in pods
            if _is_over(pod) or is_orphan(pod["metadata"]["labels"].get(_PROCESS, ""))
        ]:
            self._kubectl.call("delete", "pod", "--wait=false", "--ignore-not-found", *orphans)

    def _wait(self) -> None:
        why = "no node has taken it"
        for wait in self.patience(_READY_SECONDS):
            pod = self._get("pod", self.pod)
            status = pod.get("status", {})
            states = [each for container in status.get("containerStatuses", []) for each in container["state"].values()]
            if status.get("phase") == "Running":
                return
            for each in (*status.get("conditions", []), status, *states):
                if each.get("message") or each.get("reason"):
                    why = " ".join(f"{each.get('reason', '')} {each.get('message', '')}".split())[:400]
            if not pod or _is_over(pod) or why.startswith(_HOPELESS):
                break
            time.sleep(wait)
        raise Failed(f"the pod for {self.settings.kubernetes_image} did not start: {why}")

    def has_ended(self) -> bool:
        with contextlib.suppress(Failed):
            return bool(self.pod) and (not (pod := self._get("pod", self.pod)) or _is_over(pod))
        return False

    def gaps(self) -> list[str]:
        return [
            "The pod's NetworkPolicy holds only if the cluster's network plug-in enforces it and no other policy in "
            "the namespace allows traffic. Otherwise commands can bypass the egress policy and reach the cloud "
            "metadata address. Herma cannot tell which is the case.",
            "A pod cannot limit its own processes. That is the kubelet's podPidsLimit.",
        ]

    def close(self) -> None:
        if self._removal:
            self._removal.run()
        self._removal, self.pod = None, ""


def _is_over(pod: dict[str, Any]) -> bool:
    return pod.get("status", {}).get("phase") in ("Failed", "Succeeded") or "deletionTimestamp" in pod["metadata"]
