#!/bin/sh
# Creates .venv with Python 3.11 or newer; PYTHON names the interpreter to use.
set -eu
. scripts/apt.sh

# Made last, so it also tells a finished environment from an interrupted one.
[ -x .venv/bin/python ] && [ -x .venv/bin/pip ] && exit

find_python() {
    for python in ${PYTHON:-python3 python3.13 python3.12 python3.11}; do
        "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && return
    done
    return 1
}

if ! find_python; then
    if [ -z "${PYTHON:-}" ] && has_apt; then
        # Ubuntu 22.04's own python3 is too old, but it also packages 3.11.
        if command -v python3 >/dev/null; then newer=python3.11; else newer=python3; fi
        install_packages "$newer" "$newer-venv" || true
    fi
    if ! find_python; then
        echo "vkbench needs Python 3.11 or newer. Install one, or name it: make PYTHON=PATH" >&2
        exit 1
    fi
fi

if has_apt && ! "$python" -c 'import ensurepip' 2>/dev/null; then
    version=$("$python" -c 'import sysconfig; print(sysconfig.get_python_version())')
    install_packages "python$version-venv"
fi
echo "Creating .venv with $("$python" --version)"
"$python" -m venv .venv
