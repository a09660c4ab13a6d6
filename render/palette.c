#include "render/palette.h"

#include <math.h>

#include "lib/base/text.h"

enum family {
    HOT,
    EMBER,
    MEMORY,
    IO,
    RED,
    GREEN,
    BLUE,
    AQUA,
    YELLOW,
    PURPLE,
    ORANGE,
    SKY,
    SAND,
    GREY,
};

/* Every shade is light enough for black text. */
static const struct gradient families[] = {
    [HOT] = {0xe8472b, 0xfbd53a},    [EMBER] = {0xf2704a, 0xfbc54e},  [MEMORY] = {0x1fbf3a, 0x46ee8c},
    [IO] = {0x7676d2, 0xa0a8f6},     [RED] = {0xdc4a4a, 0xfb8080},    [GREEN] = {0x48c848, 0x84f078},
    [BLUE] = {0x6c78e6, 0x98a8fc},   [AQUA] = {0x48bcbc, 0x80e2e0},   [YELLOW] = {0xc4c03a, 0xe8e454},
    [PURPLE] = {0xc460c8, 0xee90f0}, [ORANGE] = {0xd87c14, 0xfca030}, [SKY] = {0x6ea4e8, 0xa4c8f8},
    [SAND] = {0xcdb596, 0xe0cdb0},   [GREY] = {0xbcbcbc, 0xd4d4d4},
};

struct subject {
    const struct frame *frame;
    const char *name;
    bool waker;
    enum family usual; /* The palette's own. */
};

struct palette {
    const char *name, *background;
    enum family family;
    enum family (*choose)(struct subject subject); /* Or NULL, for @family alone. */
};

static bool is_inlined(struct subject subject)
{
    return subject.frame->flags & FRAME_INLINED;
}

static enum family choose_by_kind(struct subject subject)
{
    if (subject.frame->kind == FRAME_LABEL)
        return GREY;
    if (subject.frame->kind == FRAME_MARKER || text_equals(subject.name, FRAME_NAME_TRUNCATED))
        return PURPLE;
    if (is_inlined(subject))
        return AQUA;
    if (subject.frame->kind == FRAME_KERNEL)
        return subject.usual == IO ? ORANGE : SKY;
    if (subject.frame->kind == FRAME_JIT)
        return GREEN;
    return subject.frame->flags & FRAME_NAMELESS ? SAND : subject.usual;
}

static bool is_java_name(const char *name)
{
    static const char *const packages[] = {"java", "javax", "jdk", "net", "org", "com", "io", "sun"};
    const char *package = name + (*name == 'L');
    for (size_t i = 0; i < ARRAY_LENGTH(packages); i++)
        if (text_starts_with(package, packages[i]) && package[strlen(packages[i])] &&
            strchr("/.", package[strlen(packages[i])]))
            return true;
    return strstr(name, ":::") != NULL;
}

static enum family choose_native(struct subject subject)
{
    if (subject.frame->kind == FRAME_KERNEL)
        return ORANGE;
    return strstr(subject.name, "::") ? YELLOW : RED;
}

static enum family choose_java(struct subject subject)
{
    if (is_inlined(subject))
        return AQUA;
    return subject.frame->kind == FRAME_JIT || is_java_name(subject.name) ? GREEN : choose_native(subject);
}

static enum family choose_javascript(struct subject subject)
{
    const char *path = strchr(subject.name, '/');
    if (subject.frame->kind == FRAME_JIT)
        return path ? GREEN : AQUA;
    enum family native = choose_native(subject);
    if (native != RED)
        return native;
    if (path && strstr(path, ".js"))
        return GREEN;
    return strchr(subject.name, ':') ? AQUA : RED;
}

static enum family choose_perl(struct subject subject)
{
    enum family native = choose_native(subject);
    return native == RED && (strstr(subject.name, "Perl") || strstr(subject.name, ".pl")) ? GREEN : native;
}

static enum family choose_chain(struct subject subject)
{
    return subject.waker || text_ends_with(subject.name, "_[w]") ? AQUA : BLUE;
}

static const struct palette palettes[] = {
    {"kind", "#fcfbf8", EMBER, choose_by_kind},
    {"hot", "yellow", HOT, NULL},
    {"mem", "green", MEMORY, NULL},
    {"io", "blue", IO, NULL},
    {"wakeup", "blue", AQUA, NULL},
    {"chain", "blue", BLUE, choose_chain},
    {"java", "yellow", RED, choose_java},
    {"js", "yellow", RED, choose_javascript},
    {"perl", "yellow", RED, choose_perl},
    {"red", "grey", RED, NULL},
    {"green", "grey", GREEN, NULL},
    {"blue", "grey", BLUE, NULL},
    {"aqua", "grey", AQUA, NULL},
    {"yellow", "grey", YELLOW, NULL},
    {"purple", "grey", PURPLE, NULL},
    {"orange", "grey", ORANGE, NULL},
};

const struct palette *palette_find(const char *name)
{
    for (size_t i = 0; i < ARRAY_LENGTH(palettes); i++)
        if (!name || text_equals(name, palettes[i].name))
            return &palettes[i];
    return NULL;
}

const struct palette *palette_choose(const char *name, const struct profile *profile)
{
    static const struct palette by_profile_kind[] = {
        {"off-cpu", "#f8f9fd", IO, choose_by_kind},
        {"wall", "#fcfcf6", YELLOW, choose_by_kind},
        {"heap", "#f7fcf7", MEMORY, choose_by_kind},
        {"event", "#fdf9f9", RED, choose_by_kind},
    };
    for (size_t i = 0; !name && i < ARRAY_LENGTH(by_profile_kind); i++)
        if (text_equals(profile_attribute(profile, ATTRIBUTE_KIND), by_profile_kind[i].name))
            return &by_profile_kind[i];
    return palette_find(name);
}

bool palette_shows_kinds(const struct palette *palette)
{
    return palette->choose == choose_by_kind;
}

const char *palette_usual_background(const struct palette *palette)
{
    return palette->background;
}

bool palette_background(const char *name, struct gradient *gradient)
{
    static const struct {
        const char *name;
        struct gradient gradient;
    } backgrounds[] = {
        {"yellow", {0xf6f5ee, 0xf2efb8}}, {"blue", {0xf2f3f8, 0xdce2fc}}, {"green", {0xf1f6f0, 0xdaf6da}},
        {"grey", {0xf9f9f9, 0xe6e6e6}},   {"gray", {0xf9f9f9, 0xe6e6e6}},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(backgrounds); i++)
        if (text_equals(name, backgrounds[i].name)) {
            *gradient = backgrounds[i].gradient;
            return true;
        }
    if (*name != '#' || strspn(name + 1, "0123456789abcdefABCDEF") != 6 || name[7])
        return false;
    gradient->top = gradient->bottom = (color)strtoul(name + 1, NULL, 16);
    return true;
}

/* FNV-1a, folded so that the last letter reaches the low bits too. */
uint32_t palette_shade(const char *name)
{
    uint32_t hash = 2166136261U;
    for (; *name; name++)
        hash = (hash ^ (uint8_t)*name) * 16777619U;
    return (hash ^ hash >> 15) * 0x9e3779b1U >> 16;
}

static color blend(color from, color to, double share)
{
    color mixed = 0;
    for (int shift = 0; shift < 24; shift += 8)
        mixed |= (color)lround((from >> shift & 0xff) * (1 - share) + (to >> shift & 0xff) * share) << shift;
    return mixed;
}

color palette_color(const struct palette *palette, const struct frame *frame, const char *name, bool waker,
                    uint32_t shade)
{
    enum family family = palette->choose
                             ? palette->choose((struct subject){frame, name, waker, palette->family})
                             : palette->family;
    if (text_equals(name, "-") || text_equals(name, "--"))
        family = GREY;
    return blend(families[family].top, families[family].bottom, (shade & 0xff) / 255.0);
}

color palette_change_color(double change)
{
    if (!(fabs(change) > 0))
        return 0xe8e8e8;
    double strength = fmin(fabs(change), 1);
    return change > 0 ? blend(0xffdcdc, 0xff4a4a, strength) : blend(0xdcdcff, 0x6a6aff, strength);
}
