#!/bin/sh
# Makes the virtual environment $1 with Opwright's dependencies, apart from its code so that an edit reuses the layer.
# pip compiles them to bytecode, which a container with a read-only root could not keep for itself.
set -eu
export PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_QUIET=1

python3 -c 'import sys; sys.exit(sys.version_info < (3, 11) and "BASE must have Python 3.11 or later.")'
# CANN's compiler needs the packages that its image installed.
python3 -m venv --system-site-packages "$1"

"$1/bin/pip" install --no-deps ${TORCH_INDEX:+--index-url "$TORCH_INDEX"} "torch==$TORCH" || {
    echo "torch $TORCH was not found. Set the build argument TORCH_INDEX to the address of PyTorch's index of" \
        "CPU builds, or TORCH to ${TORCH%+*} for the default build, which is 3 GB larger." >&2
    exit 1
}

sed -i "s/^torch==.*/torch==$TORCH/" constraints.txt
python3 -c 'import sys, tomllib; print(*tomllib.load(sys.stdin.buffer)["project"]["dependencies"], sep="\n")' \
    <pyproject.toml >requirements.txt
"$1/bin/pip" install --constraint constraints.txt --requirement requirements.txt
