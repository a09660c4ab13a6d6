# shellcheck shell=bash
# What the developer scripts share. Sourcing it moves to the top of the checkout.
cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit

# configure FOLDER [CMAKE OPTION...]: an existing folder keeps its generator.
# This and compile lock the folder, since .ci/run has two scripts use one at the same time.
configure() {
    local folder=$1 generator=(-G Ninja)
    shift
    [ ! -e "$folder/CMakeCache.txt" ] || generator=()
    mkdir -p "$folder"
    flock "$folder" cmake -B "$folder" "${generator[@]}" --log-level=WARNING -DSMOLDER_TESTS=ON \
        -DSMOLDER_WERROR=ON -DCMAKE_C_COMPILER_LAUNCHER=ccache "$@" >/dev/null
}

# compile FOLDER [TARGET...]: prints only what is not progress.
compile() {
    flock "$1" cmake --build "$1" -j "$(nproc)" ${2:+--target "${@:2}"} |
        { grep -v -E '^\[ *[0-9/%]+\] ' || true; }
}

install_node_modules() {
    [ node_modules/.package-lock.json -nt package-lock.json ] || npm ci --no-audit --no-fund --loglevel=error
}

failed_stages=()

# stage NAME COMMAND...: times the command, and goes on if it fails so that one run shows every failure.
stage() {
    local name=$1 began=$SECONDS outcome=ok
    shift
    echo "== $name"
    "$@" || { outcome=FAILED; failed_stages+=("$name"); }
    echo "== $name: $outcome in $((SECONDS - began)) s"
}

finish_stages() {
    [ ${#failed_stages[@]} != 0 ] || return 0
    printf 'Failed stage: %s\n' "${failed_stages[@]}" >&2
    return 1
}
