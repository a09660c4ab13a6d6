/* An extension whose method calls back into Ruby. It needs none of the headers, so it suits every version. */
#include <stdint.h>

typedef uintptr_t value;

value rb_define_module(const char *name);
void rb_define_singleton_method(value object, const char *name, value (*function)(value, value), int count);
value rb_intern(const char *name);
value rb_funcallv(value receiver, value method, int count, const value *arguments);
value crossing_up(value callback);
void Init_crossing(void);

static volatile int calls;

__attribute__((noinline)) value crossing_up(value callback)
{
    value result = rb_funcallv(callback, rb_intern("call"), 0, 0);
    calls++;
    return result;
}

static value crossing_down(value self, value callback)
{
    crossing_up(callback);
    return self;
}

void Init_crossing(void)
{
    rb_define_singleton_method(rb_define_module("Crossing"), "down", crossing_down, 1);
}
