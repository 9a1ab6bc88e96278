#!/bin/sh
# Installs what pip can't, and Debian and Ubuntu leave out: Python's venv module and headers, g++, FFmpeg and ip.
set -eu
python=$1

if command -v "$python" >/dev/null; then
  missing=$("$python" - <<'PYTHON'
import importlib.util, os, sys, sysconfig

version = "%d.%d" % sys.version_info[:2]
if sys.version_info < (3, 10):
    sys.exit("Tandem needs Python 3.10 or newer, and this is %s. Name another: make PYTHON=python3.12" % version)
if importlib.util.find_spec("ensurepip") is None:
    print("python%s-venv" % version, end=" ")
if not os.path.exists(os.path.join(sysconfig.get_path("include"), "Python.h")):
    print("python%s-dev" % version, end=" ")
PYTHON
  )
else
  missing="python3-venv python3-dev "
fi
command -v c++ >/dev/null || missing="${missing}g++ "
command -v ffmpeg >/dev/null || missing="${missing}ffmpeg "
command -v ip >/dev/null || missing="${missing}iproute2"
[ -n "$missing" ] || exit 0

echo "Installing $missing"
[ "$(id -u)" = 0 ] && as_root= || as_root=sudo
install="env DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends"
# shellcheck disable=SC2086 # the names are separate words
if ! { $as_root apt-get update && $as_root $install $missing; }; then
  echo "Error: can't install $missing. Have an administrator install them, and run make again." >&2
  exit 1
fi
