#include "cli/top/screen.h"

#include <curses.h>
#include <langinfo.h>
#include <locale.h>

#include "cli/top/hot_list.h"
#include "lib/base/scope.h"
#include "lib/base/text.h"
#include "lib/profile/quality.h"
#include "render/heading.h"
#include "render/quality_report.h"

#define HINTS "Enter callers  Left back  f filter  / find  c clear  s sort  Space pause  q quit"

enum {
    MOST_CAVEAT_LINES = 4,
    ESCAPE = 27,
    DELETE = 127,
    KERNEL_COLOUR = 1
};

struct screen {
    int header_lines;
    SCREEN *terminal;
    bool coloured;
    struct view *view;
    size_t given_filters; /* Those from the command line stay. */
    const struct profile *profile;
    struct view_result shown;
    struct hot_query query;
    struct hot_list list;
    size_t selected, first_visible;
    bool paused;
    char *search, *status;
    char prompt; /* The key that opened it, or 0. */
    char typed[256];
};

struct error *screen_create(struct view *view, struct screen **screen)
{
    /* Names are UTF-8 whatever the locale, and a bare ssh session often has none. */
    if (!setlocale(LC_CTYPE, "") || !text_equals(nl_langinfo(CODESET), "UTF-8"))
        setlocale(LC_CTYPE, "C.UTF-8");
    SCREEN *terminal = newterm(NULL, stdout, stdin);
    if (!terminal)
        return error_remedy(error_create("cannot use this terminal"),
                            "Set TERM, or pipe the output through cat.");
    cbreak();
    noecho();
    keypad(stdscr, true);
    nodelay(stdscr, true);
    set_escdelay(50);
    curs_set(0);
    const char *no_colour = getenv("NO_COLOR");
    *screen = memory_allocate(1, sizeof(**screen));
    **screen = (struct screen){.terminal = terminal, .view = view, .given_filters = view->filters.count};
    (*screen)->coloured = !(no_colour && *no_colour) && has_colors() && start_color() == OK &&
                          use_default_colors() == OK && init_pair(KERNEL_COLOUR, COLOR_CYAN, -1) == OK;
    return NULL;
}

void screen_destroy(struct screen *screen)
{
    if (!screen)
        return;
    endwin();
    delscreen(screen->terminal);
    hot_list_deinit(&screen->list);
    hot_chain_deinit(&screen->query.chain);
    view_result_deinit(&screen->shown);
    free(screen->search);
    free(screen->status);
    free(screen);
}

static void set_status(struct screen *screen, const char *status)
{
    free(screen->status);
    screen->status = status ? string_copy(status) : NULL;
}

static void report(struct screen *screen, struct error *error)
{
    if (error)
        set_status(screen, error->message);
    error_destroy(error);
}

static bool is_same(const struct hot_entry *left, const struct hot_entry *right)
{
    return text_equals(left->function, right->function) && text_equals(left->module, right->module) &&
           text_equals(left->process, right->process);
}

/* Lists again, and selects @wanted if it is there. */
static void relist(struct screen *screen, const struct hot_entry *wanted)
{
    hot_list_deinit(&screen->list);
    screen->query.search = screen->search;
    screen->query.short_names = screen->view->names != VIEW_NAMES_FULL;
    hot_list_init(&screen->list, &screen->shown.profile, &screen->query);
    screen->selected = 0;
    for (size_t i = 0; wanted && i < screen->list.entries.count; i++)
        if (is_same(&screen->list.entries.items[i], wanted))
            screen->selected = i;
}

/* The selection follows its function up and down the list, unless it is still at the top. */
static void reload(struct screen *screen, const struct profile *profile)
{
    SCOPED(hot_chain_deinit) struct hot_chain selection = {0};
    if (screen->selected)
        hot_chain_push(&selection, &screen->list.entries.items[screen->selected]);
    view_result_deinit(&screen->shown);
    screen->shown = (struct view_result){0};
    screen->profile = profile;
    if (profile)
        report(screen, view_display(screen->view, profile, &screen->shown));
    relist(screen, selection.links.items);
}

/* Empties @sink onto one line. What is too long runs on to the next, so lines are drawn from the top. */
static void draw_line(int line, attr_t attributes, struct sink *sink)
{
    size_t length;
    SCOPED_FREE char *text = sink_take(sink, &length);
    SCOPED_FREE char *printable = text_printable(text, length);
    attrset(attributes);
    mvhline(line, 0, ' ' | attributes, COLS);
    mvaddstr(line, 0, printable);
}

static void describe_place(const struct screen *screen, struct sink *sink)
{
    const struct hot_chain *chain = &screen->query.chain;
    if (!chain->links.count)
        sink_printf(sink, "Functions by %s time", screen->query.by_total ? "total" : "self");
    vector_for_each (link, &chain->links)
        sink_printf(sink, "%s%s", link == chain->links.items ? "Callers of " : " < ", link->function);
    vector_for_each (filter, &screen->view->filters)
        sink_printf(sink, "  [%s%s=%s]", filter->key, filter->negated ? "!" : "", filter->glob);
    if (screen->search)
        sink_printf(sink, "  [/%s]", screen->search);
    sink_string(sink, screen->paused ? "  PAUSED" : "");
}

static void draw_entries(struct screen *screen, struct sink *sink)
{
    size_t room = LINES > screen->header_lines + 1 ? (size_t)(LINES - screen->header_lines - 1) : 1;
    if (screen->selected < screen->first_visible)
        screen->first_visible = screen->selected;
    if (screen->selected >= screen->first_visible + room)
        screen->first_visible = screen->selected + 1 - room;
    if (screen->profile && !screen->list.entries.count)
        sink_string(sink, screen->query.chain.links.count ? "  No callers." : "  No samples.");
    for (size_t line = 0; line < room; line++) {
        size_t i = screen->first_visible + line;
        attr_t attributes = A_NORMAL;
        if (i < screen->list.entries.count) {
            const struct hot_entry *entry = &screen->list.entries.items[i];
            hot_list_write_line(&screen->list, entry, COLS, sink);
            attributes = (i == screen->selected ? A_REVERSE : A_NORMAL) |
                         (entry->is_kernel && screen->coloured ? COLOR_PAIR(KERNEL_COLOUR) : A_NORMAL);
        }
        draw_line(screen->header_lines + (int)line, attributes, sink);
    }
}

/* Returns the first line after them. */
static int draw_caveats(const struct profile *profile, int first, struct sink *sink)
{
    SCOPED(caveats_deinit) struct caveats caveats;
    caveats_init(&caveats, profile);
    int line = first, end = first + MOST_CAVEAT_LINES;
    for (size_t i = 0; i < caveats.count && line < end; i++) {
        sink_printf(sink, CAVEAT_LEAD "%s", caveats.items[i].summary);
        draw_line(line, A_BOLD, sink);
        clrtoeol();
        line = getcury(stdscr) + (getcurx(stdscr) > 0);
    }
    return line < end ? line : end;
}

static void draw(struct screen *screen)
{
    SCOPED(sink_deinit) struct sink sink;
    sink_init_memory(&sink);
    erase();
    SCOPED(heading_deinit) struct heading heading = {0};
    if (screen->shown.profile.value_count) {
        heading_init(&heading, &screen->shown.profile, &(struct drawing){0});
        sink_string(&sink, heading.subject);
    }
    sink_string(&sink, sink.length ? "" : screen->profile ? "smolder top" : "Sampling...");
    draw_line(0, A_BOLD, &sink);
    if (heading.counts && *heading.counts) {
        hot_list_write_load(&screen->shown.profile, &sink);
        sink_string(&sink, heading.counts);
    }
    draw_line(1, A_NORMAL, &sink);
    int line = screen->profile ? draw_caveats(screen->profile, 2, &sink) : 2;
    describe_place(screen, &sink);
    draw_line(line++, A_NORMAL, &sink);
    hot_list_write_line(&screen->list, NULL, COLS, &sink);
    draw_line(line++, A_BOLD | A_UNDERLINE, &sink);
    screen->header_lines = line;
    draw_entries(screen, &sink);
    if (screen->prompt)
        sink_printf(&sink, "%s: %s_",
                    screen->prompt == 'f' ? "Filter, like comm=nginx or context!=user" : "Search",
                    screen->typed);
    else
        sink_string(&sink, screen->status ? screen->status : HINTS);
    draw_line(LINES - 1, screen->prompt || screen->status ? A_BOLD : A_DIM, &sink);
    refresh();
}

void screen_show(struct screen *screen, const struct profile *profile, const char *status)
{
    set_status(screen, status);
    reload(screen, profile);
    draw(screen);
}

static void drop_filters_after(struct view *view, size_t count)
{
    while (view->filters.count > count) {
        struct view_filter *filter = &view->filters.items[--view->filters.count];
        free(filter->key);
        free(filter->glob);
    }
}

static void accept_prompt(struct screen *screen)
{
    if (screen->prompt == '/') {
        free(screen->search);
        screen->search = *screen->typed ? string_copy(screen->typed) : NULL;
    } else if (*screen->typed) {
        size_t count = screen->view->filters.count;
        const struct option_group groups[] = {{.specs = view_option_specs, .settings = screen->view}, {0}};
        struct error *error = options_set(groups, "only", screen->typed);
        if (!error && screen->profile)
            error = view_check(screen->view, screen->profile);
        if (error)
            drop_filters_after(screen->view, count);
        report(screen, error);
    }
    reload(screen, screen->profile);
}

static void type_key(struct screen *screen, int key)
{
    size_t length = strlen(screen->typed);
    if (key == '\n' || key == KEY_ENTER || key == ESCAPE) {
        if (key != ESCAPE)
            accept_prompt(screen);
        screen->prompt = 0;
        memset(screen->typed, 0, sizeof(screen->typed));
    } else if (key == KEY_BACKSPACE || key == DELETE || key == '\b') {
        for (bool continues = true; length && continues; screen->typed[--length] = '\0')
            continues = (screen->typed[length - 1] & 0xc0) == 0x80;
    } else if (key >= ' ' && key <= UINT8_MAX && length + 1 < sizeof(screen->typed)) {
        screen->typed[length] = (char)key;
    }
}

static void move_selection(struct screen *screen, long distance)
{
    long wanted = (long)screen->selected + distance, last = (long)screen->list.entries.count - 1;
    wanted = wanted > last ? last : wanted;
    screen->selected = wanted < 0 ? 0 : (size_t)wanted;
}

static void show_callers(struct screen *screen)
{
    if (!screen->list.entries.count)
        return;
    hot_chain_push(&screen->query.chain, &screen->list.entries.items[screen->selected]);
    free(TAKE(screen->search));
    relist(screen, NULL);
}

static void go_back(struct screen *screen)
{
    struct hot_chain *chain = &screen->query.chain;
    if (!chain->links.count)
        return;
    SCOPED(hot_chain_deinit) struct hot_chain left = {0};
    hot_chain_push(&left, &chain->links.items[chain->links.count - 1]);
    hot_chain_pop(chain);
    relist(screen, left.links.items);
}

static void press_key(struct screen *screen, int key)
{
    long page = LINES - screen->header_lines - 1;
    if (key == KEY_UP || key == 'k' || key == KEY_DOWN || key == 'j') {
        move_selection(screen, key == KEY_UP || key == 'k' ? -1 : 1);
    } else if (key == KEY_PPAGE || key == KEY_NPAGE) {
        move_selection(screen, key == KEY_PPAGE ? -page : page);
    } else if (key == KEY_HOME || key == KEY_END) {
        move_selection(screen, key == KEY_HOME ? -INT32_MAX : INT32_MAX);
    } else if (key == '\n' || key == KEY_ENTER || key == KEY_RIGHT || key == 'l') {
        show_callers(screen);
    } else if (key == KEY_LEFT || key == ESCAPE || key == KEY_BACKSPACE || key == DELETE || key == 'h') {
        go_back(screen);
    } else if (key == 'f' || key == '/') {
        screen->prompt = (char)key;
    } else if (key == 'c') {
        free(TAKE(screen->search));
        drop_filters_after(screen->view, screen->given_filters);
        reload(screen, screen->profile);
    } else if (key == 's') {
        screen->query.by_total = !screen->query.by_total;
        relist(screen, NULL);
    } else if (key == ' ') {
        screen->paused = !screen->paused;
    }
}

bool screen_read_keys(struct screen *screen)
{
    for (int key; (key = getch()) != ERR;) {
        set_status(screen, NULL);
        if (screen->prompt)
            type_key(screen, key);
        else if (key == 'q')
            return false;
        else
            press_key(screen, key);
    }
    draw(screen);
    return true;
}

bool screen_is_paused(const struct screen *screen)
{
    return screen->paused;
}
