# shellcheck shell=bash
# Gets programs without touching the system: what is missing goes into a cache folder.

CACHE="${XDG_CACHE_HOME:-$HOME/.cache}/toolgate"
mkdir -p "$CACHE"

fail() {
  echo "${0##*/}: $*" >&2
  exit 1
}

has() { command -v "$1" >/dev/null; }

# Installs Debian packages. Only root can, and only on a system with apt.
from_debian() {
  [[ $EUID == 0 ]] && has apt-get || return 1
  echo "Installing $*" >&2
  apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" >/dev/null
}

# Unpacks Debian packages, with the dependencies that the system lacks, under $CACHE/debian. Needs no root.
unpack_debian() {
  has apt-get && has dpkg-deb || return 1
  echo "Unpacking $* into $CACHE/debian" >&2
  local apt=(apt-get -qq -o "Dir::State::lists=$CACHE/apt/lists" -o "Dir::Cache=$CACHE/apt" -o Debug::NoLocking=1)
  mkdir -p "$CACHE"/apt/{lists,archives}/partial
  "${apt[@]}" update 2>/dev/null && "${apt[@]}" install -y --download-only --no-install-recommends "$@" || return 1
  for package in "$CACHE"/apt/archives/*.deb; do dpkg-deb -x "$package" "$CACHE/debian"; done
  rm "$CACHE"/apt/archives/*.deb
}

use_unpacked() {
  [[ -d $CACHE/debian ]] || return 0
  export PATH="$PATH:$CACHE/debian/usr/bin:$CACHE/debian/usr/sbin:$CACHE/debian/bin"
  export LD_LIBRARY_PATH="${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$CACHE/debian/usr/lib/$HOSTTYPE-linux-gnu"
}
use_unpacked

# from_conda FOLDER PACKAGE: installs a conda-forge package under $CACHE/FOLDER, once.
from_conda() {
  [[ -d $CACHE/$1/bin ]] || { has micromamba && micromamba create -q -y -p "$CACHE/$1" -c conda-forge "$2" >&2; }
}

# need PROGRAM PACKAGE: makes sure that a program is on PATH, from this Debian package if need be.
need() {
  has "$1" || from_debian "$2" || { unpack_debian "$2" && use_unpacked; } || true
  has "$1" || fail "$1 is needed; install it (Debian's package is $2)"
}

# from_pypi FOLDER ARGUMENT...: runs `pip install` into a virtual environment at $CACHE/FOLDER, unless it has done so
# with the same arguments.
from_pypi() {
  local folder="$CACHE/$1" python=python3
  shift
  [[ $(cat "$folder/installed" 2>/dev/null) != "$*" ]] || return 0
  if ! python3 -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 10))' 2>/dev/null; then
    { from_conda python python=3.11 && python="$CACHE/python/bin/python3"; } || from_debian python3-venv ||
      fail "Python 3.10 or newer is needed, with its venv module"
  fi
  echo "Installing Python packages into $folder" >&2
  "$python" -m venv --clear "$folder"
  "$folder/bin/pip" --quiet --disable-pip-version-check install "$@"
  echo "$*" >"$folder/installed"
}

CLEANUP=()
at_exit() { CLEANUP+=("$1"); }
clean_up() { for step in "${CLEANUP[@]}"; do "$step" || true; done; }
trap clean_up EXIT
