# Herma itself in a container. From the checkout's root:  docker build -f deploy/Dockerfile --target herma -t herma .
ARG BASE=docker.io/library/python:3.13-slim
ARG KUBECTL=registry.k8s.io/kubectl:v1.34.3

FROM ${BASE} AS build
# For example: --build-arg EXTRAS=[telegram]
ARG EXTRAS=""
COPY pyproject.toml README.md /checkout/
COPY src /checkout/src
RUN python3 -m venv /opt/herma && /opt/herma/bin/pip install --no-cache-dir "/checkout${EXTRAS}"

FROM ${BASE} AS herma
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates curl git openssh-client tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --create-home herma \
    && install -d -o herma -g herma -m 700 /home/herma/.herma /home/herma/workspace \
    && ln -s /opt/herma/bin/herma /usr/local/bin/herma
COPY --from=build /opt/herma /opt/herma
USER 10001:10001
ENV HOME=/home/herma
WORKDIR /home/herma/workspace
VOLUME /home/herma
ENTRYPOINT ["tini", "--", "herma"]
CMD ["gateway", "run"]

FROM ${KUBECTL} AS kubectl

FROM herma AS kubernetes
COPY --from=kubectl /bin/kubectl /usr/local/bin/kubectl

# The last stage is the default one.
FROM herma
