/*
 * Kernel frames take their names from kallsyms. Where there is a debug file for the kernel or for
 * one of its modules, they get lines and inlined frames from it too.
 */
#pragma once

#include "symbolize/kallsyms.h"
#include "symbolize/naming.h"
#include "symbolize/resolve.h"

DEFINE_HASH_MAP(address_map, uint64_t)

struct kernel_frames {
    struct kallsyms kallsyms;
    char *vmlinux_path;
    int vmlinux_fd;
    /* From a module's serial and the run-time address of a frame or a symbol, to that in its file or 0. */
    struct address_map anchors;
};

/* Sysfs is taken to be at ../sys from the folder of @kallsyms_path. @vmlinux_path may be NULL. */
void kernel_frames_init(struct kernel_frames *kernel, const char *kallsyms_path, const char *vmlinux_path);
void kernel_frames_deinit(struct kernel_frames *kernel);

/* Call before naming. It reads nothing if kallsyms is up to date. */
void kernel_frames_refresh(struct kernel_frames *kernel);

void kernel_frames_name(struct kernel_frames *kernel, struct resolver *resolver, struct naming *naming,
                        const frame_id *frames, size_t count);
