from __future__ import annotations

from typing import Annotated, Literal

from msgspec import Meta

from herma.config.schema.section import Section

_IMAGE = "docker.io/library/python:3.13"


class Terminal(Section, frozen=True):
    backend: Annotated[
        Literal["sandbox", "local", "docker", "ssh", "singularity", "kubernetes", "modal", "daytona"],
        Meta(description="Where commands run."),
    ] = "sandbox"
    cwd: Annotated[str, Meta(description="The first working directory, relative to the workspace.")] = "."
    timeout: Annotated[float, Meta(gt=0, description="Seconds until a command is ended.")] = 180
    max_output_bytes: Annotated[int, Meta(gt=0, description="How much of a command's output is kept.")] = 1_000_000
    env_passthrough: Annotated[
        tuple[str, ...], Meta(description="Secret-named variables that commands may see all the same.")
    ] = ()

    container_cpu: Annotated[float, Meta(gt=0, le=4096, description="Cores for a container.")] = 1
    container_memory: Annotated[int, Meta(gt=0, description="Megabytes of memory for a container.")] = 5120
    container_disk: Annotated[int, Meta(gt=0, description="Megabytes of disk, where that can be enforced.")] = 51200
    container_persistent: Annotated[
        bool, Meta(description="Keep a container's /workspace and home between sessions (docker, singularity).")
    ] = False
    container_lifetime: Annotated[
        int, Meta(ge=60, le=86400, description="Seconds until a pod or a cloud sandbox is ended, whatever it does.")
    ] = 28800

    docker_image: Annotated[str, Meta(min_length=1, description="The image for the docker backend.")] = _IMAGE
    docker_engine: Annotated[
        Literal["auto", "docker", "podman"], Meta(description="`auto` takes Docker if it is installed.")
    ] = "auto"
    docker_forward_env: Annotated[
        tuple[str, ...], Meta(description="The only variables of this machine that enter a container of any kind.")
    ] = ()
    docker_mount_cwd_to_workspace: Annotated[
        bool, Meta(description="Mount the workspace at /workspace (docker, singularity).")
    ] = False
    docker_volumes: Annotated[
        tuple[str, ...], Meta(description="More mounts, as HOST_PATH:/PATH or HOST_PATH:/PATH:ro.")
    ] = ()

    ssh_host: Annotated[str, Meta(description="A host name, or an alias from your ssh configuration.")] = ""
    ssh_user: Annotated[str, Meta(description="The remote user, if not the one that ssh would choose.")] = ""
    ssh_port: Annotated[int, Meta(ge=0, le=65535, description="The port; 0 leaves it to ssh.")] = 0
    ssh_key: Annotated[str, Meta(description="A private key's file, if not one that ssh would find.")] = ""
    ssh_config: Annotated[str, Meta(description="A file to use in place of ~/.ssh/config.")] = ""

    singularity_image: Annotated[
        str, Meta(min_length=1, description="A URI, or the path of a SIF file or a folder.")
    ] = f"docker://{_IMAGE}"

    kubernetes_image: Annotated[str, Meta(min_length=1, description="The image for a session's pod.")] = _IMAGE
    kubernetes_context: Annotated[str, Meta(description="A kubeconfig context, if not the current one.")] = ""
    kubernetes_namespace: Annotated[str, Meta(description="The pods' namespace, if not the context's.")] = ""
    kubernetes_runtime_class: Annotated[str, Meta(description="A RuntimeClass for the pods, such as gVisor's.")] = ""

    modal_image: Annotated[str, Meta(min_length=1, description="A registry image for Modal.")] = _IMAGE
    daytona_image: Annotated[str, Meta(description="An image registered with Daytona; empty for its default.")] = ""

    @property
    def is_elsewhere(self) -> bool:
        """Whether commands see other files than this machine's."""
        return self.backend not in ("sandbox", "local")
