# The daemon, for compose.yaml. Its steps run in the image that the top-level Dockerfile builds.
ARG BASE=debian:bookworm-slim
FROM ${BASE}
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates git git-lfs openssh-client python3-venv \
    && rm -rf /var/lib/apt/lists/*
COPY pyproject.toml README.md LICENSE /src/
COPY loopd /src/loopd
COPY loops /src/loops
COPY policies /src/policies
RUN python3 -m venv /opt/loopd && /opt/loopd/bin/pip install --no-cache-dir '/src[postgres,structure]'
ENTRYPOINT ["/opt/loopd/bin/loopd"]
