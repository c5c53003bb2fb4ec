#include "serve/http.h"

#include <dlfcn.h>
#include <microhttpd.h>
#include <string.h>

#include "base/text.h"

/* The program of `make dist` contains the library. */
#ifdef LINKED_MICROHTTPD
#define MHD(name) MHD_##name
#else
#define LIBRARY "libmicrohttpd.so.12"
#define MHD(name) ((typeof(MHD_##name) *)dlsym(server.library, "MHD_" #name))
#endif

/* memtrace-metrics(7) states these. */
#define MAX_CONNECTIONS 256U
#define IDLE_TIMEOUT_SECONDS 10U
#define CONNECTION_BYTES ((size_t)32 << 10)

struct http_request {
    struct MHD_Connection *connection;
};

static struct {
    void *library;
    http_handler *handler;
    void *state;
} server;

const char *http_parameter(struct http_request *request, const char *name)
{
    return MHD(lookup_connection_value)(request->connection, MHD_GET_ARGUMENT_KIND, name);
}

struct http_answer http_message(enum http_status status, const char *text)
{
    g_autofree char *printable = text_printable(text);
    char *line = g_strconcat(printable, "\n", NULL);
    return (struct http_answer){status, "text/plain; charset=utf-8",
                                g_bytes_new_take(line, strlen(line))};
}

static void release_body(void *body)
{
    g_bytes_unref(body);
}

static enum MHD_Result send_answer(struct MHD_Connection *connection, struct http_answer answer)
{
    struct MHD_IoVec body = {g_bytes_get_data(answer.body, NULL), g_bytes_get_size(answer.body)};
    struct MHD_Response *response =
        MHD(create_response_from_iovec)(&body, 1, release_body, answer.body);
    if (!response) {
        release_body(answer.body);
        return MHD_NO;
    }
    MHD(add_response_header)(response, MHD_HTTP_HEADER_CONTENT_TYPE, answer.type);
    MHD(add_response_header)(response, MHD_HTTP_HEADER_X_CONTENT_TYPE_OPTIONS, "nosniff");
    MHD(add_response_header)(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
    enum MHD_Result result = MHD(queue_response)(connection, answer.status, response);
    MHD(destroy_response)(response);
    return result;
}

/* It answers as soon as the headers are in, so no body is read and the connection then closes. */
static enum MHD_Result on_request(G_GNUC_UNUSED void *unused, struct MHD_Connection *connection,
                                  const char *path, const char *method,
                                  G_GNUC_UNUSED const char *version,
                                  G_GNUC_UNUSED const char *upload,
                                  G_GNUC_UNUSED size_t *upload_size, G_GNUC_UNUSED void **context)
{
    bool reads = !strcmp(method, MHD_HTTP_METHOD_GET) || !strcmp(method, MHD_HTTP_METHOD_HEAD);
    return send_answer(
        connection, reads ? server.handler(server.state, path, &(struct http_request){connection})
                          : http_message(HTTP_METHOD_NOT_ALLOWED, "this server is read-only"));
}

bool http_serve(int listener, http_handler *handler, void *state, GError **error)
{
#ifndef LINKED_MICROHTTPD
    /* Not linked, as it brings GnuTLS and eight more libraries into every run. */
    server.library = dlopen(LIBRARY, RTLD_NOW);
    if (!server.library)
        return failure(error, "%s; install libmicrohttpd12 or libmicrohttpd", dlerror());
    if (!MHD(create_response_from_iovec))
        return failure(error, LIBRARY " is too old; 0.9.73 or later is needed");
#endif
    server.handler = handler;
    server.state = state;
    return MHD(start_daemon)(MHD_USE_POLL_INTERNAL_THREAD, 0, NULL, NULL, on_request, NULL,
                             MHD_OPTION_LISTEN_SOCKET, listener, MHD_OPTION_CONNECTION_LIMIT,
                             MAX_CONNECTIONS, MHD_OPTION_CONNECTION_TIMEOUT, IDLE_TIMEOUT_SECONDS,
                             MHD_OPTION_CONNECTION_MEMORY_LIMIT, CONNECTION_BYTES,
                             MHD_OPTION_END) ||
           failure_errno(error, "libmicrohttpd cannot start");
}
