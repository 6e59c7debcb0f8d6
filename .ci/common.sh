# Sourced by every script here: strict mode, the repository's root as the directory, and installing.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# Programs that no system package has go here.
tools=${XDG_CACHE_HOME:-$HOME/.cache}/rmpi-ci
PATH=$PATH:$tools/bin

# The checks against rsmpi build outside the workspace, and share this directory.
rsmpi_target=$PWD/target/rsmpi

# Debian's Open MPI on this machine: shared memory for messages, and loopback for starting up.
open_mpi=(mpiexec.openmpi --allow-run-as-root --oversubscribe --bind-to none --mca mpi_yield_when_idle 1
    --mca plm isolated --mca oob_tcp_if_include lo --mca pml ob1 --mca osc sm
    --mca btl self,vader --mca btl_vader_single_copy_mechanism none)

# need_packages PACKAGE...: installs those of Debian's packages that are missing.
need_packages() {
    local package missing=()
    for package; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    local root=(env DEBIAN_FRONTEND=noninteractive)
    ((EUID == 0)) || root=(sudo "${root[@]}")
    "${root[@]}" apt-get update -qq
    "${root[@]}" apt-get install -y -qq --no-install-recommends "${missing[@]}"
}

# need_tool NAME VERSION: installs a missing Rust program, from conda-forge if it can, or else from source.
need_tool() {
    command -v "$1" >/dev/null && return
    if command -v micromamba >/dev/null; then
        local verb=create
        [[ -d $tools/conda-meta ]] && verb=install
        micromamba "$verb" -q -y -p "$tools" -c conda-forge "$1=$2" && return
    fi
    cargo install --locked --root "$tools" --version "~$2" "$1"
}

# What the feature system-mpi is built against, and so every build with --all-features.
need_system_mpi() {
    need_packages libopenmpi-dev openmpi-bin libclang-dev
    export MPICC=mpicc.openmpi
}

build_rmpirun() {
    cargo build -q -p rmpirun --target-dir target
    rmpirun=$PWD/target/debug/rmpirun
}
