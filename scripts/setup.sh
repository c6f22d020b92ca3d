#!/usr/bin/env bash
# Create the environment .conda/ from an environment file, and install the few system packages that ptxlab uses.
# With `browsers` as its second argument, it also installs what the tests of the report's page need.
# A second call with the same files does nothing.
set -euo pipefail
cd "$(dirname "$0")/.."

environment=${1:-environment.yml}
wants=${2:-}
prefix=$PWD/.conda
tools=$PWD/.tools
stamp=$prefix/.ptxlab-ready

fail() { echo "make env: $*" >&2; exit 1; }
has() { command -v "$1" >/dev/null; }

# py-rattler is a conda client that pip can install, and it needs no root.
get_micromamba() {
  echo "No micromamba, mamba or conda on PATH: putting micromamba in .tools/"
  local venv
  venv=$(mktemp -d)
  python3 -m venv "$venv" ||
    fail "needs micromamba, mamba, conda, or python3 with venv (Debian: sudo apt-get install python3-venv)"
  "$venv/bin/pip" install --quiet --disable-pip-version-check py-rattler
  "$venv/bin/python" - "$tools" <<'PYTHON'
import asyncio, os, sys, rattler

async def main():
    records = await rattler.solve(["conda-forge"], ["micromamba"], virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, target_prefix=sys.argv[1], show_progress=False)

asyncio.run(main())
os._exit(0)  # rattler's threads can crash an interpreter that is shutting down
PYTHON
  rm -rf "$venv"
}

conda_client() {
  PATH=$PATH:$tools/bin
  has micromamba || has mamba || has conda || get_micromamba
  for client in micromamba mamba conda; do ! has $client || break; done
}

install_conda_packages() {
  local client verb=create
  conda_client
  echo "Installing the packages of $environment into .conda/"
  if [ $client = micromamba ]; then
    [ ! -d "$prefix/conda-meta" ] || verb=install
    micromamba "$verb" --yes --quiet --prefix "$prefix" --file "$environment"
  else
    [ ! -d "$prefix/conda-meta" ] || verb=update
    CONDA_ALWAYS_YES=true MAMBA_ALWAYS_YES=true "$client" env "$verb" --quiet --prefix "$prefix" --file "$environment"
  fi
}

pip_install() { "$prefix/bin/python" -m pip install --quiet --root-user-action=ignore "$@"; }

# NVIDIA's wheels are left out: the environment has the same tools from conda-forge, and one copy is enough.
install_python_packages() {
  echo "Installing ptxlab and its Python packages"
  "$prefix/bin/python" - >"$prefix/requirements.txt" <<'PYTHON'
import tomllib

with open("pyproject.toml", "rb") as file:
    project = tomllib.load(file)["project"]
del project["optional-dependencies"]["browser"]
wanted = sum(project["optional-dependencies"].values(), project["dependencies"])
print(*(name for name in wanted if not name.startswith("nvidia-")), sep="\n")
PYTHON
  pip_install --requirement "$prefix/requirements.txt"
  pip_install --no-deps --editable .
}

# Debian has no geckodriver. It gets an environment of its own, so that .conda/ need not be solved again.
install_browser_drivers() {
  "$prefix/bin/python" -c 'import selenium' 2>/dev/null ||
    pip_install "$(sed -n 's/^browser = \["\(.*\)"\]$/\1/p' pyproject.toml)"
  [ ! -x "$prefix/bin/geckodriver" ] || return 0
  local client
  conda_client
  echo "Installing geckodriver"
  "$client" create --yes --quiet --prefix "$tools/geckodriver" --override-channels --channel conda-forge geckodriver
  ln -sf "$tools/geckodriver/bin/geckodriver" "$prefix/bin/geckodriver"
}

has_offload_gcc() { compgen -G '/usr/lib*/gcc/*/*/accel/nvptx-none/lto1' >/dev/null; }

# The drivers that go with the newest offload compiler, which is the one that ptxlab takes.
has_gcc_driver() {
  local version
  version=$(compgen -G '/usr/lib*/gcc/*/*/accel/nvptx-none/lto1' | cut -d/ -f6 | sort -V | tail -1)
  [ -x "/usr/bin/$1-$version" ] || { [ ! -x "/usr/bin/gcc-$version" ] && [ -x "/usr/bin/$1" ]; }
}
has_gcc() { has_offload_gcc && has_gcc_driver g++ && has_gcc_driver gfortran; }
has_browsers() { has chromedriver && { has firefox-esr || has firefox; }; }
has_bug_tools() { has cvise && has git; }

# install_packages WHAT CHECK APT_PACKAGES DNF_PACKAGES. Without root, it only says what to run.
install_packages() {
  local what=$1 check=$2 command
  ! "$check" || return 0
  if has apt-get; then
    command="apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $3"
  elif has dnf; then
    command="dnf install -y $4"
  else
    echo "Missing: $what. Debian's packages are: $3" >&2
    return
  fi
  local as_root=()
  [ "$(id -u)" = 0 ] || as_root=(sudo -n)
  echo "Installing $what"
  "${as_root[@]}" sh -c "$command" >/dev/null || true
  "$check" || cat >&2 <<TEXT
$what could not be installed; the rest of the set-up does not need it. Run:
    sudo sh -c '$command'
TEXT
}

install_system_packages() {
  # The distribution's packages follow its default GCC, whatever the version.
  install_packages "GCC's nvptx offload compiler, with C++ and Fortran" has_gcc \
    "gcc g++ gfortran gcc-offload-nvptx" "gcc gcc-c++ gcc-gfortran libgfortran-static gcc-offload-nvptx"
  has_offload_gcc || echo 'Without root, `make gcc` builds the toolchain gcc-standalone.' >&2
  install_packages "C-Vise and git, for reduce and bisect" has_bug_tools "cvise git" "cvise git"
  [ "$wants" != browsers ] || install_packages "Chromium and Firefox, for the tests of the report's page" \
    has_browsers "chromium chromium-driver firefox-esr" "chromium chromedriver firefox"
}

[ -f "$environment" ] || fail "$environment: no such file"
# The two kinds of packages need nothing of each other, so they are installed side by side.
install_system_packages &
trap wait EXIT
wanted="$PWD $(cat "$environment" pyproject.toml | cksum)"
if [ ! -f "$stamp" ] || [ "$(cat "$stamp")" != "$wanted" ]; then
  install_conda_packages
  install_python_packages
  echo "$wanted" >"$stamp"
fi
[ "$wants" != browsers ] || install_browser_drivers
