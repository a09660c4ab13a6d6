/* Predicts which files a command will map when it starts, without running it. */
#pragma once

/*
 * Visits the path of the program that @command names, and of each of its libraries. If the program is
 * `env NAME=VALUE... PROGRAM`, the one that it runs follows, with what those settings make it load.
 * @command ends with NULL.
 */
void command_files_visit(const char *const *command, void (*visit)(void *context, const char *path),
                         void *context);
