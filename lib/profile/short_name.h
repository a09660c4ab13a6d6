/* C++ and Rust names can run to thousands of characters, nearly all of them template arguments. */
#pragma once

/* What stands for the template arguments that are left out. */
#define SHORT_NAME_GAP "…"

/* Returns a copy of @name with each list of template arguments as "<…>". The caller frees it. */
char *short_name(const char *name);

/* Returns the part of @name from its function's own name on: "find(int)" of "std::map<…>::find(int)". */
const char *name_without_scope(const char *name);
