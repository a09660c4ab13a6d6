#include "daemon/http/places.h"

#include <sys/socket.h>

#include "daemon/threads.h"

/* Without it, clients that reconnect at once would push each newcomer out before it could speak. */
#define GRACE SECOND
#define REQUEST_TIME (20 * SECOND)
#define ANSWER_TIME (60 * SECOND)

enum {
    SLOWEST_BYTES_A_SECOND = 128 << 10,
};

static struct place *find(struct places *places, int fd)
{
    for (size_t i = 0; i < places->count; i++)
        if (places->taken[i].fd == fd)
            return &places->taken[i];
    return NULL;
}

static void vacate(struct places *places, struct place *place)
{
    *place = places->taken[--places->count];
}

static void evict(struct places *places, struct place *place)
{
    shutdown(place->fd, SHUT_RDWR);
    vacate(places, place);
}

/* The place that a newcomer would get, or NULL if none is free of its claim within the grace. */
static struct place *weakest(struct places *places)
{
    struct place *found = places->taken;
    for (size_t i = 1; i < places->count; i++)
        if (places->taken[i].safe_until < found->safe_until)
            found = &places->taken[i];
    return found->safe_until <= clock_monotonic() + GRACE ? found : NULL;
}

static int64_t next_vacancy(struct places *places)
{
    SCOPED_LOCK(&places->lock);
    const struct place *place = places->count == MAX_PLACES ? weakest(places) : NULL;
    return place ? place->safe_until : 0;
}

void places_enter(struct places *places, int fd)
{
    /* Only once, or clients that renew their grace with a request now and then could keep all others out. */
    struct timespec vacancy = timespec_of(next_vacancy(places));
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &vacancy, NULL);

    SCOPED_LOCK(&places->lock);
    struct place *given_up = places->count == MAX_PLACES ? weakest(places) : NULL;
    if (given_up)
        evict(places, given_up);
    int64_t now = clock_monotonic();
    if (places->count < MAX_PLACES)
        places->taken[places->count++] = (struct place){fd, now + GRACE, now + REQUEST_TIME};
    else
        shutdown(fd, SHUT_RDWR);
}

void places_leave(struct places *places, int fd)
{
    SCOPED_LOCK(&places->lock);
    struct place *place = find(places, fd);
    if (place)
        vacate(places, place);
}

static void update(struct places *places, struct place changed)
{
    SCOPED_LOCK(&places->lock);
    struct place *place = find(places, changed.fd);
    if (place)
        *place = changed;
}

void places_await_request(struct places *places, int fd)
{
    int64_t now = clock_monotonic();
    update(places, (struct place){fd, now + GRACE, now + REQUEST_TIME});
}

void places_begin_work(struct places *places, int fd)
{
    update(places, (struct place){fd, INT64_MAX, INT64_MAX});
}

void places_begin_answer(struct places *places, int fd, size_t bytes)
{
    int64_t sent_by = clock_monotonic() + (int64_t)bytes * SECOND / SLOWEST_BYTES_A_SECOND;
    update(places, (struct place){fd, sent_by + GRACE, sent_by + ANSWER_TIME});
}

void places_expire(struct places *places)
{
    SCOPED_LOCK(&places->lock);
    int64_t now = clock_monotonic();
    for (size_t i = places->count; i-- > 0;)
        if (places->taken[i].deadline <= now)
            evict(places, &places->taken[i]);
}
