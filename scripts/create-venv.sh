#!/bin/sh
# Creates .venv with a Python that the project installs on, or stops with the command that gets one.
# The argument, if any, is the Python that the user asked for.
set -eu

# TensorFlow needs an h5py that has no wheel for Python 3.14.
suits() {
  "$1" -c 'import sys; sys.exit(not (3, 11) <= sys.version_info[:2] <= (3, 13))' 2>/dev/null
}

stop() {
  printf '%s\n\n    %s\n\n' "$1" "$2" >&2
  exit 2
}

if [ -e .venv/pyvenv.cfg ] && ! suits .venv/bin/python; then
  stop "The Python of .venv is gone, or is not 3.11 to 3.13. Remove it, and run this again:" "rm -r .venv"
fi
[ -x .venv/bin/pip ] && exit

if [ "$(uname -sm)" = "Darwin x86_64" ]; then
  stop "TensorFlow has no build for an Intel Mac. On Apple silicon, leave Rosetta first:" "arch -arm64 make"
fi

if [ -n "${1:-}" ] && ! suits "$1"; then
  stop "$1 is not Python 3.11 to 3.13. To have one found, run:" "make PYTHON="
fi
lacks_venv=
for python in ${1:+"$1"} python3 python3.13 python3.12 python3.11; do
  if suits "$python"; then
    "$python" -c 'import ensurepip' 2>/dev/null && exec "$python" -m venv .venv
    lacks_venv=$("$python" -c 'import sys; print("python3.%d-venv" % sys.version_info[1])')
  fi
done

# Its installer puts uv in a folder that this shell may not have on its PATH yet.
for uv in uv "${HOME:-}/.local/bin/uv"; do
  command -v "$uv" >/dev/null && exec "$uv" venv --seed --allow-existing --python 3.11 .venv
done
if [ -n "$lacks_venv" ]; then
  stop "This Python cannot create environments. Add that, and run this again:" "sudo apt install $lacks_venv"
fi
stop "This needs Python 3.11 to 3.13. Install uv, which fetches one, and run this again:" \
  "curl -LsSf https://astral.sh/uv/install.sh | sh"
