# Adds workbuddy-mcp and the CodeBuddy CLI to a project's own image:
#   podman build --build-arg BASE=my-dev-image -t my-runner .
# Docker also needs `-f Containerfile`. BASE must have sh, git, and glibc 2.36 or later.
ARG BASE

FROM docker.io/library/rust:1.95-bookworm AS server
WORKDIR /source
COPY . .
RUN cargo install --locked --path . --root /out

# The SDK's wheel carries the CLI as one file, which needs neither Python nor Node.
FROM docker.io/library/python:3.11-slim-bookworm AS worker
COPY .ci/requirements.txt /tested.txt
RUN pip install --no-deps --only-binary :all: --constraint /tested.txt --target /sdk \
        codebuddy-agent-sdk \
    && install -D /sdk/codebuddy_agent_sdk/bin/codebuddy-headless /out/bin/codebuddy

FROM ${BASE}
COPY --from=server /out/bin/ /usr/local/bin/
COPY --from=worker /out/bin/ /usr/local/bin/
# The CLI writes logs even for --version, and they do not belong in the image.
RUN git --version || { echo "The BASE image has no git. Install git in it." >&2; exit 1; }; \
    scratch=$(mktemp -d); \
    for program in workbuddy-mcp codebuddy; do \
        HOME=$scratch TMPDIR=$scratch "$program" --version || { \
            echo "The BASE image cannot run $program. It needs /usr/local/bin on its PATH," \
                "libgcc, and glibc 2.36 or later, which Alpine does not have." >&2; \
            exit 1; \
        }; \
    done; \
    rm -rf "$scratch"
