#include <math.h>
#include <strings.h>

#include "lib/base/scope.h"
#include "lib/base/text.h"
#include "lib/profile/quality.h"
#include "render/describe.h"
#include "render/heading.h"
#include "render/html.h"
#include "render/quality_report.h"
#include "render/render.h"
#include "render/svg_frames.h"

#define LINE_SPACING 1.5

/* However narrow the image, a heading does not become a column of letters. */
enum {
    FEWEST_COLUMNS = 20
};

extern const char svg_script[];

struct header {
    char *title;
    VECTOR(char *) lines;
    size_t first_caveat; /* The lines from here on hold caveats. */
};

static double number_or(double number, double fallback)
{
    return number > 0 ? number : fallback;
}

static const char *text_or(const char *text, const char *fallback)
{
    return text ? text : fallback;
}

static void fill_defaults(struct svg *svg, const struct profile *profile)
{
    struct drawing *drawing = &svg->drawing;
    svg->palette = palette_choose(drawing->colors, profile);
    drawing->width = number_or(drawing->width, 1200);
    drawing->frame_height = number_or(drawing->frame_height, 16);
    drawing->font_size = number_or(drawing->font_size, 12);
    drawing->font_width = number_or(drawing->font_width, 0.59);
    drawing->factor = number_or(drawing->factor, 1);
    drawing->font_type = text_or(drawing->font_type, "Verdana, DejaVu Sans, sans-serif");
    drawing->count_name = text_or(drawing->count_name, describe_unit(profile));
    drawing->name_type = text_or(drawing->name_type, "Function:");
    drawing->background = text_or(drawing->background, palette_usual_background(svg->palette));
    if (!drawing->encoding || strcasecmp(drawing->encoding, "utf8") == 0)
        drawing->encoding = "UTF-8";
    svg->utf8 = strcasecmp(drawing->encoding, "UTF-8") == 0;
}

/* Breaks @whole at spaces, or else between characters, into lines that fit the image. */
static void add_wrapped_lines(struct header *header, const struct drawing *drawing, const char *whole)
{
    double room = (drawing->width - 2 * SVG_MARGIN) / (drawing->font_size * drawing->font_width);
    size_t columns = (size_t)fmin(fmax(room, FEWEST_COLUMNS), INT32_MAX);
    SCOPED_FREE char *inert = text_inert(whole);
    for (const char *text = inert; *text;) {
        size_t length = strnlen(text, columns + 1);
        if (length > columns) {
            const char *space = memrchr(text + 1, ' ', columns);
            length = space ? (size_t)(space - text) : columns;
            while (length > 1 && (text[length] & 0xc0) == 0x80)
                length--;
        }
        vector_push(&header->lines, memory_copy(text, length));
        text += length + (text[length] == ' ');
    }
}

static void header_init(struct header *header, const struct svg *svg)
{
    const struct profile *profile = svg->flame.profile;
    const struct drawing *drawing = &svg->drawing;
    *header = (struct header){.title = heading_title(profile, drawing)};
    SCOPED(heading_deinit) struct heading heading;
    heading_init(&heading, profile, drawing);
    add_wrapped_lines(header, drawing, text_or(drawing->subtitle, ""));
    add_wrapped_lines(header, drawing, heading.subject);
    add_wrapped_lines(header, drawing, heading.counts);
    header->first_caveat = header->lines.count;
    SCOPED(caveats_deinit) struct caveats caveats;
    caveats_init(&caveats, profile);
    vector_for_each (caveat, &caveats) {
        SCOPED_FREE char *text = string_format(CAVEAT_LEAD "%s", caveat->summary);
        add_wrapped_lines(header, drawing, text);
    }
}

static void header_deinit(struct header *header)
{
    free(header->title);
    vector_for_each (line, &header->lines)
        free(*line);
    vector_deinit(&header->lines);
}

static void write_text_element(const struct svg *svg, const char *attributes, double x, double y,
                               const char *text)
{
    sink_printf(svg->sink, "<text %s", attributes);
    svg_write_length(svg, "x", x);
    svg_write_length(svg, "y", y);
    sink_byte(svg->sink, '>');
    svg_write_text(svg, text);
    sink_string(svg->sink, "</text>\n");
}

/* A comment may not hold two hyphens in a row. */
static void write_notes(const struct svg *svg)
{
    sink_string(svg->sink, "<!-- NOTES: ");
    for (const char *notes = svg->drawing.notes; *notes;) {
        const char *hyphens = strstr(notes, "--");
        size_t length = hyphens ? (size_t)(hyphens - notes) + 1 : strlen(notes);
        svg_write_some_text(svg, notes, length, SIZE_MAX);
        sink_byte(svg->sink, ' ');
        notes += length;
    }
    sink_string(svg->sink, "-->\n");
}

static void write_opening(const struct svg *svg, double height, struct gradient gradient)
{
    const struct drawing *drawing = &svg->drawing;
    sink_printf(svg->sink, "<?xml version=\"1.0\" encoding=\"%s\" standalone=\"no\"?>\n<svg version=\"1.1\"",
                drawing->encoding);
    sink_printf(svg->sink, " width=\"%.10g\" height=\"%.0f\" viewBox=\"0 0 %.10g %.0f\"", drawing->width,
                height, drawing->width, height);
    svg_write_attribute(svg, "font-family", drawing->font_type);
    svg_write_length(svg, "font-size", drawing->font_size);
    sink_string(svg->sink,
                " xmlns=\"http://www.w3.org/2000/svg\" xmlns:xlink=\"http://www.w3.org/1999/xlink\">\n");
    if (drawing->notes)
        write_notes(svg);

    sink_printf(svg->sink,
                "<defs><linearGradient id=\"background\" x2=\"0\" y2=\"1\">"
                "<stop stop-color=\"#%06x\" offset=\"5%%\"/><stop stop-color=\"#%06x\" offset=\"95%%\"/>"
                "</linearGradient></defs>\n",
                gradient.top, gradient.bottom);
    sink_string(svg->sink, "<style>\n"
                           ".middle { text-anchor: middle }\n"
                           ".right { text-anchor: end }\n"
                           ".quiet { fill: #555 }\n"
                           ".button { cursor: pointer; fill: #555 }\n"
                           ".button:hover, .button.on { fill: #000; text-decoration: underline }\n"
                           ".hide { display: none }\n"
                           ".caller { opacity: 0.55 }\n"
                           ".match rect { fill: rgb(230,0,230) }\n"
                           "#frames > * { cursor: pointer }\n"
                           "#frames > :hover rect { stroke: #000; stroke-width: 0.7 }\n"
                           "</style>\n"
                           "<rect width=\"100%\" height=\"100%\" fill=\"url(#background)\"/>\n");
}

static double line_position(const struct svg *svg, size_t line)
{
    return svg->drawing.font_size * (2 + LINE_SPACING * (double)line);
}

static void write_header(const struct svg *svg, const struct header *header)
{
    double width = svg->drawing.width, size = svg->drawing.font_size, y = line_position(svg, 0);
    SCOPED_FREE char *title = string_format("id=\"title\" class=\"middle\" font-size=\"%g\"", size + 5);
    write_text_element(svg, title, width / 2, y, header->title);
    for (size_t i = 0; i < header->lines.count; i++) {
        const char *plain = i ? "class=\"middle quiet\"" : "id=\"subtitle\" class=\"middle quiet\"";
        write_text_element(svg, i < header->first_caveat ? plain : "class=\"middle caveat\" fill=\"#b3261e\"",
                           width / 2, line_position(svg, i + 1), header->lines.items[i]);
    }
    write_text_element(svg, "id=\"unzoom\" class=\"button hide\"", SVG_MARGIN, y, "Reset Zoom");
    write_text_element(svg, "id=\"search\" class=\"button right\"", width - SVG_MARGIN - 3 * size, y,
                       "Search");
    write_text_element(svg, "id=\"ignorecase\" class=\"button right\"", width - SVG_MARGIN, y, "ic");
    if (svg->flame.profile->notes.count) {
        struct sink report;
        sink_init_memory(&report);
        quality_report_write(svg->flame.profile, &report);
        SCOPED_FREE char *lines = sink_take(&report, NULL);
        sink_string(svg->sink, "<desc>");
        for (char *rest = lines; rest; sink_byte(svg->sink, '\n'))
            svg_write_text(svg, strsep(&rest, "\n"));
        sink_string(svg->sink, "</desc>\n");
    }
}

/* Returns where the next entry starts. */
static double write_legend_entry(const struct svg *svg, double x, double y, color fill, const char *text)
{
    double size = svg->drawing.font_size;
    sink_printf(svg->sink, "<circle cx=\"%.1f\" cy=\"%.1f\" r=\"%.1f\" fill=\"#%06x\"/>", x + size * 0.4,
                y - size * 0.35, size * 0.4, fill);
    write_text_element(svg, "class=\"quiet\"", x + size * 1.1, y, text);
    return x + size * (2.2 + svg->drawing.font_width * (double)strlen(text));
}

static bool draws_frames_like(const struct flame *flame, const struct frame *example)
{
    vector_for_each (box, &flame->layout.boxes) {
        const struct frame *frame = profile_leaf(flame->profile, box->stack);
        if (box->depth &&
            (example->flags ? frame->flags & example->flags : !frame->flags && frame->kind == example->kind))
            return true;
    }
    return false;
}

static void write_legend(const struct svg *svg, double y)
{
    static const struct {
        const char *text;
        struct frame example;
    } kinds[] = {
        {"user", {.kind = FRAME_USER}},
        {"kernel", {.kind = FRAME_KERNEL}},
        {"JIT", {.kind = FRAME_JIT}},
        {"inlined", {.flags = FRAME_INLINED}},
        {"nameless", {.flags = FRAME_NAMELESS}},
    };
    double x = SVG_MARGIN;
    if (svg->flame.change) {
        double sign = svg->drawing.negate ? -1 : 1;
        x = write_legend_entry(svg, x, y, palette_change_color(sign), "grew");
        write_legend_entry(svg, x, y, palette_change_color(-sign), "shrank");
        return;
    }
    bool shown[ARRAY_LENGTH(kinds)];
    size_t count = 0;
    for (size_t i = 0; i < ARRAY_LENGTH(kinds); i++)
        count += shown[i] = draws_frames_like(&svg->flame, &kinds[i].example);
    for (size_t i = 0; count > 1 && palette_shows_kinds(svg->palette) && i < ARRAY_LENGTH(kinds); i++)
        if (shown[i])
            x = write_legend_entry(svg, x, y, palette_color(svg->palette, &kinds[i].example, "", false, 128),
                                   kinds[i].text);
}

static void write_graph(const struct svg *svg)
{
    const struct drawing *drawing = &svg->drawing;
    sink_printf(
        svg->sink,
        "<g id=\"frames\" data-left=\"%d\" data-width=\"%.10g\" data-padding=\"%d\" data-letter=\"%g\""
        " data-extent=\"%.17g\" data-base=\"%.17g\"",
        SVG_MARGIN, drawing->width - 2 * SVG_MARGIN, SVG_TEXT_PADDING,
        drawing->font_size * drawing->font_width, svg->flame.extent, svg->flame.base);
    svg_write_attribute(svg, "data-name-type", drawing->name_type);
    if (drawing->flamechart)
        svg_write_attribute(svg, "data-chart", svg->flame.layout.complete ? "whole" : "partial");
    sink_string(svg->sink, ">\n");
    svg_write_frames(svg);
    sink_string(svg->sink, "</g>\n<metadata id=\"index\">");
    search_index_write(&svg->index, svg->sink);
    sink_string(svg->sink, "</metadata>\n");
    SCOPED_FREE char *emptiness = svg->flame.extent > 0 ? NULL : heading_emptiness(svg->flame.profile);
    if (emptiness)
        write_text_element(svg, "class=\"middle\"", drawing->width / 2, svg->bottom, emptiness);
}

/* The script keeps a panel in view, over the frames, when the graph is taller than the window. */
static void begin_panel(const struct svg *svg, const char *id, double top, double bottom, color fill)
{
    sink_printf(svg->sink, "<g id=\"%s\"><path d=\"M0 %.1fH%.1fV%.1fH0z\" fill=\"#%06x\" opacity=\"0\"/>\n",
                id, top, svg->drawing.width, bottom, fill);
}

void render_svg(const struct profile *profile, const struct drawing *drawing, struct sink *sink)
{
    struct svg svg = {.sink = sink, .drawing = *drawing};
    fill_defaults(&svg, profile);
    flame_init(&svg.flame, profile, drawing, svg.drawing.width - 2 * SVG_MARGIN);
    search_index_init(&svg.index, &svg.flame);
    SCOPED(header_deinit) struct header header;
    header_init(&header, &svg);
    double line = svg.drawing.font_size * LINE_SPACING;
    svg.top = line_position(&svg, header.lines.count) + line;
    svg.bottom = svg.top + (svg.flame.depth + 1) * svg.drawing.frame_height;
    double height = svg.bottom + 2 * line + SVG_MARGIN;
    struct gradient gradient = {0};
    palette_background(svg.drawing.background, &gradient);

    write_opening(&svg, height, gradient);
    write_graph(&svg);
    begin_panel(&svg, "header", 0, svg.top - line / 2, gradient.top);
    write_header(&svg, &header);
    sink_string(sink, "</g>\n");
    begin_panel(&svg, "footer", svg.bottom, height, gradient.bottom);
    write_text_element(&svg, "id=\"details\"", SVG_MARGIN, svg.bottom + line, "");
    write_text_element(&svg, "id=\"matched\" class=\"right\"", svg.drawing.width - SVG_MARGIN,
                       svg.bottom + 2 * line, "");
    write_legend(&svg, svg.bottom + 2 * line);
    sink_string(sink, "</g>\n<script><![CDATA[\n");
    html_write_modules(svg_script, false, sink);
    sink_string(sink, "]]></script>\n</svg>\n");
    search_index_deinit(&svg.index);
    flame_deinit(&svg.flame);
}
