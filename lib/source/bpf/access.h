/*
 * Whether BPF can be used here, and what to tell a user when it cannot. @feature is the flag
 * that needs it. A loader keeps its use of libbpf under `#if HAVE_BPF`.
 */
#pragma once

#include <stdint.h>

#include "lib/base/error.h"

/* Call it before libbpf, which it silences unless SMOLDER_BPF_LOG is set. It fails in a build without BPF. */
struct error *bpf_access_check(const char *feature);

/* The same, for a program that reads user memory in an interrupt or under a scheduler's lock. */
struct error *bpf_access_check_atomic(const char *feature);

/* Explains why a program could not be loaded or attached, with the errno @code. */
struct error *bpf_access_explain(const char *feature, int code);

/* The inode of this process's pid namespace, for task_id_in(). */
uint32_t bpf_access_pid_namespace(void);
