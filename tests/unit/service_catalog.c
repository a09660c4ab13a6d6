#include "tests/unit/service_catalog.h"

#include <stddef.h>

#define CALL ";do_syscall_64_[k];"
#define EPOLL "epoll_wait" CALL "do_epoll_wait_[k];schedule_[k]"
#define FUTEX CALL "futex_wait_[k];schedule_[k]"
#define RECV "recv" CALL "tcp_recvmsg_[k];sk_wait_data_[k];schedule_[k]"
#define SEND "send" CALL "tcp_sendmsg_[k]"
#define SYNC "fdatasync" CALL "ext4_sync_file_[k];io_schedule_[k];schedule_[k]"
#define MUTEX "pthread_mutex_lock;__lll_lock_wait" FUTEX
#define CONDITION "pthread_cond_wait;__futex_abstimed_wait_common" FUTEX

#define BACKEND "main;PostmasterMain;PostgresMain;"
#define EXECUTOR BACKEND "PortalRun;standard_ExecutorRun;"
#define PYTHON "<module> (/srv/app.py:1);loop (/srv/app.py:40);"
#define POOL "start_thread;pool_thread;"
#define REDIS "main;aeMain;aeProcessEvents;"
#define RELAY "start_thread;session;"
#define JAVA \
    "start_thread;java.lang.Thread.run (Thread.java);java.util.concurrent.ThreadPoolExecutor.runWorker (T);"
#define ORDERS JAVA "shop.Orders.place (Orders.java);"
#define PARK "java.util.concurrent.locks.LockSupport.park (L);Unsafe_Park;" CONDITION

const struct service_sort service_sorts[SERVICE_SORTS] = {
    {"postgres",
     16,
     {{BACKEND "pg_parse_query;base_yyparse", NULL, 0.15},
      {EXECUTOR "ExecScan;index_getnext_slot", NULL, 0.35},
      {BACKEND "ReadyForQuery;secure_write;" SEND, NULL, 0.15},
      {EXECUTOR "ExecScan;heap_getnextslot;postgres+0x1a2b30", NULL, 0},
      {EXECUTOR
       "heap_update;XactLockTableWait;LockAcquireExtended;ProcSleep;WaitLatch;WaitEventSetWait;" EPOLL,
       "poll", 0.005},
      {0},
      {BACKEND "CommitTransactionCommand;XLogFlush;issue_xlog_fsync;" SYNC, "io", 0.35},
      {BACKEND "pq_getbyte;secure_read;WaitEventSetWait;" EPOLL, "poll", 0}},
     {[PHASE_REGRESSION] = "heap_getnextslot", [PHASE_LOCK] = "ProcSleep", [PHASE_DISK] = "XLogFlush"}},
    {"gunicorn",
     4,
     {{PYTHON "handle (/srv/app.py:30);parse (/srv/app.py:9)", NULL, 0.15},
      {PYTHON "handle (/srv/app.py:30);render (/srv/app.py:20)", NULL, 0.35},
      {PYTHON "handle (/srv/app.py:30);" SEND, NULL, 0.1},
      {PYTHON "handle (/srv/app.py:30);validate (/srv/app.py:25)", NULL, 0},
      {0},
      {PYTHON "handle (/srv/app.py:30);price_of (/srv/app.py:14);urlopen "
              "(/usr/lib/python3.11/urllib/request.py:139);"
              "HTTPConnection.getresponse (/usr/lib/python3.11/http/client.py:1330);"
              "SocketIO.readinto (/usr/lib/python3.11/socket.py:692);" RECV,
       "socket", 0.4},
      {0},
      {PYTHON "socket.accept (/usr/lib/python3.11/socket.py:287);accept4" CALL
              "inet_csk_accept_[k];schedule_[k]",
       "socket", 0}},
     {[PHASE_REGRESSION] = "validate", [PHASE_UPSTREAM] = "price_of"}},
    {"indexer",
     12,
     {{POOL "run_job;decode", NULL, 0.2},
      {POOL "run_job;tokenize", NULL, 0.45},
      {POOL "run_job;publish;" SEND, NULL, 0.1},
      {POOL "run_job;dedupe", NULL, 0},
      {POOL "run_job;update_table;" MUTEX, "lock", 0.01},
      {POOL "run_job;geocode;" RECV, "socket", 0.15},
      {POOL "run_job;save_segment;" SYNC, "io", 0.1},
      {POOL "next;" CONDITION, "lock", 0}},
     {[PHASE_REGRESSION] = "dedupe",
      [PHASE_LOCK] = "update_table",
      [PHASE_UPSTREAM] = "geocode",
      [PHASE_DISK] = "save_segment"}},
    {"redis-server",
     1,
     {{REDIS "readQueryFromClient;processInputBuffer", NULL, 0.3},
      {REDIS "readQueryFromClient;call;dictFind", NULL, 0.3},
      {REDIS "beforeSleep;writeToClient;" SEND, NULL, 0.3},
      {REDIS "readQueryFromClient;call;keysCommand;redis-check-rdb+0x64da0", NULL, 0},
      {0},
      {0},
      {REDIS "beforeSleep;flushAppendOnlyFile;" SYNC, "io", 0.1},
      {REDIS "redis-check-rdb+0x5e2c0;" EPOLL, "poll", 0}},
     {[PHASE_REGRESSION] = "keysCommand", [PHASE_DISK] = "flushAppendOnlyFile"}},
    /* A thread for each connection. It rests in the same call in which it waits for its upstream. */
    {"relay",
     10,
     {{RELAY "step;unpack", NULL, 0.2},
      {RELAY "step;translate", NULL, 0.3},
      {RELAY "step;" SEND, NULL, 0.15},
      {RELAY "step;checksum", NULL, 0},
      {RELAY "step;account;" MUTEX, "lock", 0.005},
      {RELAY "step;origin;" RECV, "socket", 0.35},
      {0},
      {RELAY "frame;" RECV, "socket", 0}},
     {[PHASE_REGRESSION] = "checksum", [PHASE_LOCK] = "account", [PHASE_UPSTREAM] = "origin"}},
    {"java",
     40,
     {{ORDERS "shop.Json.read (Json.java)", NULL, 0.1},
      {ORDERS "shop.Tax.of (Tax.java)", NULL, 0.2},
      {ORDERS "shop.Json.write (Json.java)", NULL, 0.1},
      {ORDERS "shop.Rules.match (Rules.java)", NULL, 0},
      {ORDERS "shop.Stock.reserve (Stock.java);java.util.concurrent.locks.ReentrantLock.lock (R);" PARK,
       "lock", 0.01},
      {ORDERS "shop.Bank.charge (Bank.java);sun.nio.ch.NioSocketImpl.read (N);poll" CALL
              "do_poll_[k];schedule_[k]",
       "poll", 0.6},
      {0},
      {JAVA "java.util.concurrent.ThreadPoolExecutor.getTask (T);" PARK, "lock", 0}},
     {[PHASE_REGRESSION] = "shop.Rules.match",
      [PHASE_LOCK] = "shop.Stock.reserve",
      [PHASE_UPSTREAM] = "shop.Bank.charge"}},
    /* It paces itself by sleeping. */
    {"loader",
     2,
     {{"main;batch;split", NULL, 0.2},
      {"main;batch;convert", NULL, 0.3},
      {"main;batch;emit", NULL, 0.05},
      {"main;batch;sort_rows", NULL, 0},
      {0},
      {0},
      {"main;batch;commit;" SYNC, "io", 0.45},
      {"main;clock_nanosleep" CALL "do_nanosleep_[k];schedule_[k]", "timer", 0}},
     {[PHASE_REGRESSION] = "sort_rows", [PHASE_DISK] = "commit"}},
};
