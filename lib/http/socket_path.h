#pragma once

/* Where smolderd listens and smolder asks, unless they are told otherwise. */
#define DEFAULT_SOCKET_PATH "/run/smolder/smolder.sock"
