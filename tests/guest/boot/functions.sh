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

# in_cgroup PATH COMMAND...: replaces the shell, so run it as a background job.
in_cgroup() {
    echo $BASHPID >"/sys/fs/cgroup/$1/cgroup.procs"
    exec "${@:2}"
}

# has_threads PID COUNT
has_threads() {
    grep -qx "Threads:.$2" "/proc/$1/status"
}

# has_run PID TICKS: whether it has used that much CPU time, which takes it past its start.
has_run() {
    local fields
    read -ra fields <"/proc/$1/stat"
    ((fields[13] + fields[14] >= $2))
}
