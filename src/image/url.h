/* Where a URL leads. libcurl parses it, so that what is judged here is what gets connected to. */
#pragma once

#include "base/error.h"

typedef struct {
    char *text;
    char *host; /* with a port unless it is the scheme's own; the only part that messages show */
    bool is_https;
    bool is_loopback;
} Url;

void url_clear(Url *url);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Url, url_clear)

/* Replaces `url`. Refuses all but http and https, and a URL that holds a login. */
bool url_parse(const char *text, Url *url, GError **error);

bool url_same_origin(const Url *a, const Url *b);

/* Whether this is https, or plain HTTP to loopback or one of the `insecure` registries. */
bool url_is_trusted(const Url *url, char *const *insecure);
