# What the scripts share. Source it.
# shellcheck shell=bash disable=SC2034

set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
PATH=$PATH:${CUDA_HOME:-/usr/local/cuda}/bin
export CMAKE_BUILD_PARALLEL_LEVEL=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}
export CTEST_PARALLEL_LEVEL=${CTEST_PARALLEL_LEVEL:-$CMAKE_BUILD_PARALLEL_LEVEL}

# For `need`.
build_packages=(g++:g++ cmake:cmake ninja-build:ninja)
demo_packages=("${build_packages[@]}" libtinyobjloader-dev libstb-dev glmark2-data)
developer_packages=("${demo_packages[@]}" libgtest-dev libgmock-dev libbenchmark-dev libeigen3-dev libsvm-dev
  liblinear-tools libsuitesparse-dev python3:python3)
lint_packages=("${developer_packages[@]}" git:git shellcheck:shellcheck clang-format-22:clang-format-22
  clang-tidy-22:clang-tidy-22)
adoption_packages=("${build_packages[@]}" git:git ccache:ccache pkg-config:pkg-config)

fail() {
  echo "$*" >&2
  exit 1
}

step() { printf '\n== %s (at %d s)\n' "$*" "$SECONDS"; }

have() { command -v "$1" >/dev/null; }

# Runs a command, and shows its output only if it fails.
quietly() {
  local output
  output=$("$@" 2>&1) || fail "$output"$'\n'"failed: $*"
}

# Installs those of these Debian packages that are missing. PACKAGE:COMMAND is not missing if COMMAND is on the PATH.
need() {
  local wanted missing=() sudo=()
  for wanted; do
    [[ $wanted == *:* ]] && have "${wanted#*:}" && continue
    [[ $(dpkg-query -W -f '${db:Status-Status}' "${wanted%:*}" 2>/dev/null) == installed* ]] && continue
    missing+=("${wanted%:*}")
  done
  ((${#missing[@]})) || return 0

  if ! have apt-get; then
    echo "This needs your system's equivalents of these Debian packages: ${missing[*]}" >&2
    return
  fi
  echo "Installing ${missing[*]}"
  ((EUID == 0)) || sudo=(sudo)
  # Container images drop /usr/share/doc, where liblinear-tools keeps its sample data.
  { "${sudo[@]}" apt-get update -qq &&
    "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-remove --no-install-recommends \
      -o 'Dpkg::Options::=--path-include=/usr/share/doc/liblinear-tools/*' "${missing[@]}"; } ||
    fail "Could not install them. As root, run: apt-get install ${missing[*]}"
}

# CMake arguments for this machine: the GPU target if there is an nvcc, and programs for its own GPU if it has one.
machine_options() {
  if have nvcc || [[ -n ${CUDACXX:-} ]]; then
    echo -DFERRY_CUDA=ON
    if nvidia-smi -L >/dev/null 2>&1; then echo -DCMAKE_CUDA_ARCHITECTURES=native; fi
  else
    echo -DFERRY_CUDA=OFF
  fi
}

# Configures, builds and tests a preset. Further arguments go to the configure step.
test_preset() (
  cd "$root"
  cmake --preset "$@"
  cmake --build --preset "$1"
  ctest --preset "$1"
)
