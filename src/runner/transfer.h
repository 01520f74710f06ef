/* libcurl, as the runner uses it: with the machine's proxy and authorities, and a Wait. */
#pragma once

#include <curl/curl.h>

#include "base/error.h"
#include "wire/wait.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(CURL, curl_easy_cleanup)

CURL *transfer_new(const char *url);
bool transfer_run(CURL *curl, Wait wait, GError **error);
