#include "lib/explain/wait_role.h"

#include <ctype.h>

#include "lib/base/text.h"

enum {
    LONGEST_WORD = 24,
    CALLERS_SEARCHED = 8,
    NEAR_FRAMES = 6
};

/* Programs and runtimes that put every wait through one function, or whose names mislead. */
static const struct {
    const char *name; /* Any part of a frame's name. */
    enum wait_role role;
    const char *object;
} known_calls[] = {
    {"XactLockTableWait", ROLE_LOCK, "a row lock"},
    {"LockTuple", ROLE_LOCK, "a row lock"},
    {"ProcSleep", ROLE_LOCK, NULL},
    {"LWLockAcquire", ROLE_LOCK, NULL},
    {"SyncRepWaitForLSN", ROLE_CALL, "a replica"},
    {"secure_read", ROLE_REST, NULL},
    {"take_gil", ROLE_INTERPRETER, NULL},
    {"PyEval_RestoreThread", ROLE_INTERPRETER, NULL},
    {"ObjectMonitor::enter", ROLE_LOCK, NULL},
    {"ThreadPoolExecutor.getTask", ROLE_REST, NULL},
    {"ForkJoinPool.awaitWork", ROLE_REST, NULL},
    {"runtime.findRunnable", ROLE_REST, NULL},
    {"runtime.stopm", ROLE_REST, NULL},
    {"getaddrinfo", ROLE_CALL, "a DNS answer"},
    {"PQgetResult", ROLE_CALL, "a database's answer"},
    {"mysql_real_query", ROLE_CALL, "a database's answer"},
    {"curl_easy_perform", ROLE_CALL, NULL},
};

/* These wait on a queue, as an idle worker does. They are urllib3's, SQLAlchemy's, redis-py's and Java's. */
static const char *const connection_pools[] = {"ConnectionPool._get_conn", "QueuePool._do_get",
                                               "ConnectionPool.get_connection", "HikariPool.getConnection",
                                               "GenericObjectPool.borrowObject"};

/* Places in the kernel where no thread is at rest. */
static const struct {
    const char *name; /* Any part of a frame's name. */
    struct wait_meaning meaning;
} kernel_waits[] = {
    {"pipe_write", {ROLE_CALL, "room in a pipe", .is_for_room = true}},
    {"sk_stream_wait_memory", {ROLE_CALL, "room in a socket", .is_for_room = true}},
    {"sock_alloc_send_pskb", {ROLE_CALL, "room in a socket", .is_for_room = true}},
    {"unix_wait_for_peer", {ROLE_CALL, "room in a socket", .is_for_room = true}},
    {"n_tty_write", {ROLE_CALL, "room in a terminal", .is_for_room = true}},
    {"do_freezer_trap", {ROLE_STOPPED, "its frozen cgroup to thaw", .is_specific = true}},
    {"__refrigerator", {ROLE_STOPPED, "its frozen cgroup to thaw", .is_specific = true}},
};

static const struct {
    const char *reason, *object;
} objects[] = {
    {"lock", "another thread"},   {"socket", "a socket"}, {"pipe", "a pipe"},
    {"poll", "a socket or pipe"}, {"timer", "a timer"},   {"child", "a child process"},
    {"io", "the disk"},           {"memory", "memory"},
};

static bool is_listed(const char *list, const char *word)
{
    size_t length = strlen(word);
    for (const char *at = list; length && (at = strstr(at, word)); at++)
        if ((at == list || at[-1] == ' ') && (!at[length] || at[length] == ' '))
            return true;
    return false;
}

/* Splits snake_case and camelCase alike, and stops at the arguments or the file. */
static bool has_word(const char *name, const char *list)
{
    const unsigned char *at = (const unsigned char *)name;
    while (*at && *at != ' ' && *at != '<' && (*at != '(' || at[1] == '*')) {
        char word[LONGEST_WORD + 1] = {0};
        size_t length = 0;
        while (isalpha(*at) && length < LONGEST_WORD &&
               !(length && isupper(*at) && (islower(at[-1]) || islower(at[1]))))
            word[length++] = (char)tolower(*at++);
        if (is_listed(list, word))
            return true;
        at += !length;
    }
    return false;
}

bool function_sends(const char *function)
{
    return has_word(function, "send sendto sendmsg sendall connect write writev");
}

bool function_may_serve(const char *function)
{
    return has_word(function,
                    "serve server handle handler loop main run work worker thread session client echo "
                    "connection read recv receive next wait listen module "
                    "requests process answer respond reply");
}

bool stack_serves(const struct profile *profile, stack_id stack)
{
    while (stack && !has_word(profile_string(profile, profile_leaf(profile, stack)->name),
                              "serve handle handler dispatch accept"))
        stack = profile_caller(profile, stack);
    return stack != STACK_EMPTY;
}

static bool names_rest(const char *name)
{
    return has_word(name,
                    "accept idle join shutdown pause sigwait sigwaitinfo sigtimedwait sigsuspend dequeue") ||
           (has_word(name, "wait await next get pop take read recv receive") &&
            has_word(name, "work job task request command query queue"));
}

static bool names_call(const char *name)
{
    return has_word(name, "getresponse urlopen upstream backend fetch query rpc connect call ask") ||
           (has_word(name, "wait await get read recv receive") && has_word(name, "response reply answer"));
}

/* What one frame says, if anything. A condition variable has a lock in it, but may well be a rest. */
static bool read_frame(const struct profile *profile, stack_id stack, bool is_own, const char *reason,
                       enum wait_role *role)
{
    const struct frame *frame = profile_leaf(profile, stack);
    const char *name = profile_string(profile, frame->name);
    bool is_for_thread = is_listed("lock other", reason);
    if (is_for_thread && has_word(name, "cond condition condvar park barrier"))
        *role = ROLE_UNCLEAR;
    else if (is_for_thread && has_word(name, "lock mutex rwlock rdlock wrlock flock") && !names_rest(name))
        *role = ROLE_LOCK;
    else if (names_rest(name) || (is_own && strstr(name, "concurrent/futures/thread.py")))
        *role = ROLE_REST;
    else if (is_listed("socket pipe poll child", reason) && (is_own || frame->kind == FRAME_JIT) &&
             names_call(name))
        *role = ROLE_CALL;
    else
        return false;
    return true;
}

static bool find_known_call(const struct profile *profile, stack_id stack, stack_id own_caller,
                            struct wait_meaning *meaning)
{
    bool found = false;
    for (int above = 0; stack && above <= CALLERS_SEARCHED; stack = profile_caller(profile, stack)) {
        above += stack <= own_caller;
        const char *name = profile_string(profile, profile_leaf(profile, stack)->name);
        for (size_t i = 0; i < ARRAY_LENGTH(known_calls); i++) {
            if (!strstr(name, known_calls[i].name))
                continue;
            found = true;
            meaning->role = known_calls[i].role;
            meaning->object = known_calls[i].object;
            meaning->is_specific = meaning->object != NULL;
            meaning->caller = stack < own_caller ? stack : own_caller;
        }
    }
    return found;
}

static const struct wait_meaning *find_kernel_wait(const struct profile *profile, stack_id stack)
{
    for (; stack && profile_leaf(profile, stack)->kind == FRAME_KERNEL;
         stack = profile_caller(profile, stack))
        for (size_t i = 0; i < ARRAY_LENGTH(kernel_waits); i++)
            if (strstr(profile_string(profile, profile_leaf(profile, stack)->name), kernel_waits[i].name))
                return &kernel_waits[i].meaning;
    return NULL;
}

static bool is_in_connection_pool(const struct profile *profile, stack_id stack, stack_id own_caller)
{
    for (; stack && stack >= own_caller; stack = profile_caller(profile, stack))
        for (size_t i = 0; i < ARRAY_LENGTH(connection_pools); i++)
            if (strstr(profile_string(profile, profile_leaf(profile, stack)->name), connection_pools[i]))
                return true;
    return false;
}

/* The outermost frame that says anything knows best: Java builds locks on conditions, and Python the reverse.
 */
static enum wait_role read_names(const struct profile *profile, stack_id stack, stack_id own_caller,
                                 const char *reason)
{
    enum wait_role role = ROLE_UNCLEAR;
    int user_frames = 0, interpreted = 0;
    for (; stack && stack >= own_caller; stack = profile_caller(profile, stack)) {
        enum frame_kind kind = profile_leaf(profile, stack)->kind;
        enum wait_role said = role;
        user_frames += kind != FRAME_KERNEL;
        interpreted += kind == FRAME_JIT;
        /* A framework may serve a whole request from inside a function called accept. */
        if (kind != FRAME_KERNEL && read_frame(profile, stack, stack == own_caller, reason, &said) &&
            (said == ROLE_CALL || interpreted <= NEAR_FRAMES))
            role = said;
    }
    return user_frames ? role : ROLE_REST;
}

/* A server that is all library has nothing of its own but the script that started it, which says nothing. */
static stack_id skip_launcher(const struct profile *profile, stack_id stack, stack_id own_caller)
{
    if (!text_starts_with(profile_string(profile, profile_leaf(profile, own_caller)->name), "<module>"))
        return own_caller;
    while (stack > own_caller && profile_leaf(profile, stack)->kind != FRAME_JIT)
        stack = profile_caller(profile, stack);
    return stack;
}

static const char *object_of(enum wait_role role, const char *reason)
{
    if (role == ROLE_LOCK || role == ROLE_INTERPRETER)
        return role == ROLE_LOCK ? "a lock" : "the interpreter's lock";
    if (role == ROLE_CALL && !text_equals(reason, "child"))
        return text_equals(reason, "pipe") ? "an answer on a pipe" : "an answer on a socket";
    for (size_t i = 0; i < ARRAY_LENGTH(objects); i++)
        if (text_equals(objects[i].reason, reason))
            return objects[i].object;
    return "the kernel";
}

struct wait_meaning wait_interpret(const struct profile *profile, stack_id stack, stack_id own_caller,
                                   const char *reason, const char *state)
{
    struct wait_meaning meaning = {.caller = own_caller};
    const struct wait_meaning *known = find_kernel_wait(profile, stack);
    if (text_equals(state, "stopped"))
        meaning = (struct wait_meaning){ROLE_STOPPED, "SIGCONT or its debugger", true, .caller = own_caller};
    else if (text_equals(reason, "io") || text_equals(reason, "memory"))
        meaning.role = text_equals(reason, "io") ? ROLE_DISK : ROLE_MEMORY;
    else if (text_equals(reason, "lock") && text_equals(state, "disk"))
        meaning = (struct wait_meaning){ROLE_LOCK, "a lock in the kernel", .caller = own_caller};
    else if (known)
        meaning = (struct wait_meaning){known->role, known->object, known->is_specific, own_caller,
                                        known->is_for_room};
    else if (!find_known_call(profile, stack, own_caller, &meaning))
        meaning.role = read_names(profile, stack, own_caller, reason);
    if (text_equals(reason, "lock") && (meaning.role == ROLE_REST || meaning.role == ROLE_UNCLEAR) &&
        is_in_connection_pool(profile, stack, own_caller))
        meaning = (struct wait_meaning){ROLE_CALL, "a connection from its pool", .caller = own_caller};
    meaning.caller = skip_launcher(profile, stack, meaning.caller);
    meaning.object = meaning.object ? meaning.object : object_of(meaning.role, reason);
    return meaning;
}
