/* What a native frame is to an interpreter. */
#pragma once

enum frame_role {
    ROLE_NONE,
    ROLE_INTERPRETER, /* Its own C. */
    ROLE_LOOP,        /* It runs interpreted functions. */
    ROLE_ROUTINE,     /* Its own C, at work for a function that is shown. Without a name, it is left out. */
};
