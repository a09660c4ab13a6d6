/*
 * The helper's side. Any program that links the symbolizer can be its own helper: started under
 * HELPER_NAME, it serves from a constructor and never reaches main(). So there is no second file
 * to install or to find, and an upgrade cannot pair a running daemon with another version.
 */
#pragma once

/* The program to start as the helper. */
const char *helper_program(void);
