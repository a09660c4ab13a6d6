/* The web page: the viewer and daemon/web in one file. It holds no data, and fetches all that it shows. */
#include <errno.h>
#include <inttypes.h>
#include <sys/random.h>

#include "daemon/http/answers.h"
#include "render/html.h"

extern const char page_modules[], page_style[];

struct error *route_page(struct request *request)
{
    uint64_t random[2];
    if (getrandom(random, sizeof(random), 0) != sizeof(random))
        return error_from_errno(errno, "cannot make the page's nonce");
    char nonce[33];
    snprintf(nonce, sizeof(nonce), "%016" PRIx64 "%016" PRIx64, random[0], random[1]);
    snprintf(request->security_policy, sizeof(request->security_policy),
             "default-src 'none'; script-src 'nonce-%s'; style-src 'nonce-%s'; connect-src 'self'; "
             "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
             nonce, nonce);
    request->content_type = "text/html; charset=utf-8";

    struct sink *sink = &request->body;
    sink_printf(sink,
                "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
                "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
                "<meta name=\"color-scheme\" content=\"light dark\">\n"
                "<title>Smolder</title>\n<link rel=\"icon\" href=\"data:,\">\n<style nonce=\"%s\">\n",
                nonce);
    html_write_style(sink);
    sink_string(sink, page_style);
    sink_printf(sink,
                "</style>\n<body>\n<noscript>This page needs JavaScript. smolder query and smolder why "
                "do not.</noscript>\n<script type=\"module\" nonce=\"%s\">\n",
                nonce);
    html_write_script(sink);
    /* In a block, the page sees the viewer's names, and its own cannot clash with them. */
    sink_string(sink, "{\n");
    html_write_modules(page_modules, false, sink);
    sink_string(sink, "startPage();\n}\n</script>\n</body>\n</html>\n");
    return NULL;
}
