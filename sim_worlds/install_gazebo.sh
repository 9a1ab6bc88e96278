#!/bin/sh
# Installs Gazebo from conda-forge into a folder, and Mesa if the machine has nothing else to render with.
set -eu
if ! command -v micromamba >/dev/null; then
  echo "Error: Gazebo is installed with micromamba, which is missing. Install it, and run make again." >&2
  exit 1
fi
if ! ls /usr/share/glvnd/egl_vendor.d/*.json >/dev/null 2>&1; then
  [ "$(id -u)" = 0 ] && as_root= || as_root=sudo
  $as_root apt-get update
  $as_root env DEBIAN_FRONTEND=noninteractive apt-get install --yes libegl-mesa0 libgl1-mesa-dri
fi
micromamba create --yes --prefix "$(realpath --canonicalize-missing "$1")" --override-channels \
  --channel conda-forge python=3.11 gz-sim9 gz-transport14-python gz-msgs11-python
