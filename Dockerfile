# The image that `sandbox: docker` uses by default:  docker build -t loopd-agents - <Dockerfile
# BASE may be any Debian or Ubuntu image that has Node 20 or 22 with npm.
ARG BASE=node:22-bookworm-slim
FROM ${BASE}

# socat and curl reach loopd's proxy and guard. The rest is what agents and checkers expect to find.
RUN apt-get update \
    && apt-get install -y --no-install-recommends \
        ca-certificates curl git make procps python3 python3-venv ripgrep socat \
    && rm -rf /var/lib/apt/lists/*

RUN npm install --global \
        @anthropic-ai/claude-code@2.1.358 \
        @openai/codex@0.177.4 \
        @google/gemini-cli@0.72.0 \
        opencode-ai@1.19.5 \
        vitest@3.2.4 \
    && npm cache clean --force

RUN python3 -m venv /opt/uv \
    && /opt/uv/bin/pip install --no-cache-dir uv==0.14.0 \
    && ln -s /opt/uv/bin/uv /usr/local/bin/uv

USER 65534:65534
