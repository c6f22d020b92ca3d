#!/usr/bin/env bash
# Create the environment .conda/ from an environment file, and install the few system packages that ptxlab uses.
# A second call with the same files does nothing.
set -euo pipefail
cd "$(dirname "$0")/.."

environment=${1:-environment.yml}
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

install_conda_packages() {
  PATH=$PATH:$tools/bin
  has micromamba || has mamba || has conda || get_micromamba
  echo "Installing the packages of $environment into .conda/"
  if has micromamba; then
    local verb=create
    [ ! -d "$prefix/conda-meta" ] || verb=install
    micromamba "$verb" --yes --quiet --prefix "$prefix" --file "$environment"
  else
    local client=conda verb=create
    ! has mamba || client=mamba
    [ ! -d "$prefix/conda-meta" ] || verb=update
    CONDA_ALWAYS_YES=true MAMBA_ALWAYS_YES=true "$client" env "$verb" --quiet --prefix "$prefix" --file "$environment"
  fi
}

# NVIDIA's wheels are left out: the environment has the same tools from conda-forge, and one copy is enough.
install_python_packages() {
  echo "Installing ptxlab and its Python packages"
  local pip=("$prefix/bin/python" -m pip install --quiet --root-user-action=ignore)
  "$prefix/bin/python" - >"$prefix/requirements.txt" <<'PYTHON'
import tomllib

with open("pyproject.toml", "rb") as file:
    project = tomllib.load(file)["project"]
wanted = sum(project["optional-dependencies"].values(), project["dependencies"])
print(*(name for name in wanted if not name.startswith("nvidia-")), sep="\n")
PYTHON
  "${pip[@]}" --requirement "$prefix/requirements.txt"
  "${pip[@]}" --no-deps --editable .
}

has_offload_gcc() { compgen -G '/usr/lib*/gcc/*/*/accel/nvptx-none/lto1' >/dev/null; }

# The drivers that go with the newest offload compiler, which is the one that ptxlab takes.
has_gcc_driver() {
  local version
  version=$(compgen -G '/usr/lib*/gcc/*/*/accel/nvptx-none/lto1' | cut -d/ -f6 | sort -V | tail -1)
  [ -x "/usr/bin/$1-$version" ] || { [ ! -x "/usr/bin/gcc-$version" ] && [ -x "/usr/bin/$1" ]; }
}
has_gcc() { has_offload_gcc && has_gcc_driver g++ && has_gcc_driver gfortran; }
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
$what could not be installed; everything else is ready. Run:
    sudo sh -c '$command'
TEXT
}

[ -f "$environment" ] || fail "$environment: no such file"
wanted="$PWD $(cat "$environment" pyproject.toml | cksum)"
if [ ! -f "$stamp" ] || [ "$(cat "$stamp")" != "$wanted" ]; then
  install_conda_packages
  install_python_packages
  echo "$wanted" >"$stamp"
fi
# The distribution's packages follow its default GCC, whatever the version.
install_packages "GCC's nvptx offload compiler, with C++ and Fortran" has_gcc \
  "gcc g++ gfortran gcc-offload-nvptx" "gcc gcc-c++ gcc-gfortran libgfortran-static gcc-offload-nvptx"
has_offload_gcc || echo 'Without root, `make gcc` builds the toolchain gcc-standalone.' >&2
install_packages "C-Vise and git, for reduce and bisect" has_bug_tools "cvise git" "cvise git"
