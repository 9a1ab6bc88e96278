#!/bin/sh
# Unpacks the town's meshes from sweethome3d-furniture into a new folder. It installs nothing, and needs no root.
set -eu
out=$1
mkdir -p "$(dirname "$out")"
work=$(realpath "$(mktemp -d "$out.XXXXXX")")
trap 'rm -rf "$work"' EXIT

# With package lists of its own, since the system's may be stale or absent.
apt() {
  apt-get --quiet -o Dir::State::Lists="$work/lists" -o Dir::Cache="$work/cache" -o APT::Sandbox::User="$(id -un)" "$@"
}
mkdir -p "$work/lists/partial" "$work/cache" "$work/furniture"
apt update || true # a repository that fails may be one that isn't needed
if ! (cd "$work" && apt download sweethome3d-furniture); then
  echo "Error: can't download sweethome3d-furniture. Put its Scopia.sh3f and Reallusion.sh3f in $out." >&2
  exit 1
fi
dpkg-deb --extract "$work"/sweethome3d-furniture_*.deb "$work/package"
share=$work/package/usr/share
mv "$share/sweethome3d/furniture/Scopia.sh3f" "$share/sweethome3d/furniture/Reallusion.sh3f" \
  "$share/doc/sweethome3d-furniture/copyright" "$work/furniture"
mv "$work/furniture" "$out"
