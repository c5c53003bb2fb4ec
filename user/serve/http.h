/* A read-only HTTP server on libmicrohttpd. One thread serves every client, and waits for none. */
#pragma once

#include "base/error.h"

enum http_status {
    HTTP_OK = 200,
    HTTP_BAD_REQUEST = 400,
    HTTP_NOT_FOUND = 404,
    HTTP_METHOD_NOT_ALLOWED = 405,
};

struct http_request;

struct http_answer {
    enum http_status status;
    const char *type;
    GBytes *body; /* a reference, which the server takes */
};

/* For GET and HEAD. */
typedef struct http_answer http_handler(void *state, const char *path,
                                        struct http_request *request);

/* Serves the socket `listener` until the process ends. Call it once. */
bool http_serve(int listener, http_handler *handler, void *state, GError **error);

/* From the query; or NULL. It lasts as long as the request. */
const char *http_parameter(struct http_request *request, const char *name);
/* One line of plain text, with its control characters spelt out. */
struct http_answer http_message(enum http_status status, const char *text);
