#pragma once

/* The part of the kernel that a function belongs to, or NULL if it could serve any. */
const char *subsystem_of(const char *function, const char *module);
