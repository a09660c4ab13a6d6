# shellcheck shell=bash
# Functions for the scripts that run in the guest.

# wait_until COMMAND...: the script's own time limit bounds the wait.
wait_until() {
    until "$@"; do sleep 0.1; done
}

as_nobody() {
    setpriv --reuid=nobody --regid=nogroup --clear-groups "$@"
}

# is_sampling PID: whether that process has mapped a perf ring.
is_sampling() {
    grep -q perf_event "/proc/$1/maps"
}
