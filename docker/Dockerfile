# Opwright's images, as targets that share their layers: web, runner and ascend. docs/containers.md has the commands.

# Debian 12 or later. For the ascend target, a CANN image with Python 3.11 or later.
ARG BASE=debian:bookworm-slim


FROM ${BASE} AS libraries
USER root
# CANN images bring their own Python and g++, and some of them have no apt.
RUN command -v g++ && command -v python3 || { \
        apt-get update -qq && \
        DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
            ca-certificates g++ libseccomp2 python3-venv && \
        apt-get clean && rm -rf /var/lib/apt/lists/*; }
ARG TORCH=2.13.0+cpu
ARG TORCH_INDEX=
COPY pyproject.toml constraints.txt docker/install-libraries.sh /tmp/libraries/
# Both secrets are optional: a pip.conf for a mirror, and the CA bundle that it names as /run/secrets/ca.
RUN --mount=type=secret,id=pip,target=/etc/pip.conf --mount=type=secret,id=ca \
    cd /tmp/libraries && sh install-libraries.sh /opt/opwright && rm -r /tmp/libraries
ENV PATH=/opt/opwright/bin:$PATH LANG=C.UTF-8


FROM libraries AS opwright
COPY . /tmp/source
# A run's folder is mounted under the name that it has for its worker, which may be under /root.
RUN --mount=type=secret,id=pip,target=/etc/pip.conf --mount=type=secret,id=ca \
    pip install --no-cache-dir --no-deps --quiet /tmp/source && rm -r /tmp/source && \
    groupadd --gid 10001 opwright && \
    useradd --uid 10001 --gid 10001 --no-log-init --no-create-home --home-dir /data opwright && \
    install -d -m 700 -o opwright -g opwright /data && chmod a+x /root


# What a run's jobs execute in. The worker gives the command.
FROM opwright AS runner
USER 10001:10001


FROM opwright AS ascend
ARG TORCH=2.13.0+cpu
RUN --mount=type=secret,id=pip,target=/etc/pip.conf --mount=type=secret,id=ca \
    if [ ! -f /usr/local/Ascend/ascend-toolkit/set_env.sh ]; then \
        echo "BASE must be a CANN image: this one has no /usr/local/Ascend/ascend-toolkit/set_env.sh." >&2; exit 1; \
    fi && \
    pip install --no-cache-dir --quiet "torch==${TORCH}" "torch-npu==${TORCH%+*}.*"
# Otherwise `import torch` loads torch_npu, which fails wherever the driver is not mounted.
ENV TORCH_DEVICE_BACKEND_AUTOLOAD=0
USER 10001:10001
ENTRYPOINT ["/bin/bash", "-c", "source /usr/local/Ascend/ascend-toolkit/set_env.sh && exec \"$@\"", "--"]


# The web server, and workers.
FROM opwright AS web
ENV OPWRIGHT_HOME=/data
USER 10001:10001
WORKDIR /data
EXPOSE 8000
CMD ["opwright", "serve", "--host", "0.0.0.0"]
