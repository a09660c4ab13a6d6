/* usage: host SCRIPT ARGUMENT...   Runs the script in two threads, each with a VM of its own. */
#include <pthread.h>
#include <stdlib.h>

enum {
    GLOBALS = -10002
};

struct lua_State *luaL_newstate(void);
void luaL_openlibs(struct lua_State *state);
int luaL_loadfile(struct lua_State *state, const char *path);
void lua_createtable(struct lua_State *state, int items, int fields);
void lua_pushstring(struct lua_State *state, const char *text);
void lua_rawseti(struct lua_State *state, int table, int index);
void lua_setfield(struct lua_State *state, int table, const char *key);
void lua_call(struct lua_State *state, int arguments, int results);

static void *run_script(void *context)
{
    char **arguments = context;
    struct lua_State *state = luaL_newstate();
    luaL_openlibs(state);
    lua_createtable(state, 0, 0);
    for (int i = 0; arguments[i]; i++) {
        lua_pushstring(state, arguments[i]);
        lua_rawseti(state, -2, i);
    }
    lua_setfield(state, GLOBALS, "arg");
    if (luaL_loadfile(state, arguments[0]) != 0)
        exit(EXIT_FAILURE);
    lua_call(state, 0, 0);
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t threads[2];
    if (argc < 2)
        return EXIT_FAILURE;
    for (int i = 0; i < 2; i++)
        pthread_create(&threads[i], NULL, run_script, argv + 1);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    return EXIT_SUCCESS;
}
