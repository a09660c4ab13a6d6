#include "daemon/http/admission.h"

#include "daemon/threads.h"

bool admission_enter(struct admission *admission, struct ticket *ticket)
{
    SCOPED_LOCK(&admission->lock);
    ticket->admitted = admission->admitted < MAX_COSTLY_REQUESTS;
    admission->admitted += ticket->admitted;
    return ticket->admitted;
}

bool admission_begin_work(struct admission *admission, struct ticket *ticket, int64_t deadline)
{
    SCOPED_LOCK(&admission->lock);
    while (admission->working >= MAX_WORKING_REQUESTS || admission->unsent_bytes >= MAX_UNSENT_BYTES)
        if (admission->closed || !condition_wait_until(&admission->freed, &admission->lock, deadline))
            return false;
    admission->working++;
    ticket->working = true;
    return true;
}

void admission_end_work(struct admission *admission, struct ticket *ticket, size_t answer_bytes)
{
    SCOPED_LOCK(&admission->lock);
    admission->working -= ticket->working;
    admission->unsent_bytes += answer_bytes;
    ticket->working = false;
    ticket->unsent_bytes += answer_bytes;
    pthread_cond_broadcast(&admission->freed);
}

void admission_leave(struct admission *admission, struct ticket *ticket)
{
    SCOPED_LOCK(&admission->lock);
    admission->admitted -= ticket->admitted;
    admission->working -= ticket->working;
    admission->unsent_bytes -= ticket->unsent_bytes;
    *ticket = (struct ticket){0};
    pthread_cond_broadcast(&admission->freed);
}

void admission_close(struct admission *admission)
{
    SCOPED_LOCK(&admission->lock);
    admission->closed = true;
    pthread_cond_broadcast(&admission->freed);
}
