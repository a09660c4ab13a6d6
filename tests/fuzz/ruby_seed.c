/* The least that passes for Ruby, as a seed for ruby_fuzz.c. */
const int ruby_api_version[] = {3, 4, 0};
static __thread long *volatile context;
static long *volatile symbols;

long rb_id2str(long id);
long rb_iseq_eval_main(void);

__attribute__((noinline)) static long look_up(long id)
{
    return symbols[id];
}

long rb_id2str(long id)
{
    return look_up(id >> 4);
}

long rb_iseq_eval_main(void)
{
    return look_up(*context);
}
