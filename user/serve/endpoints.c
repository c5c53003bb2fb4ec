#include "serve/endpoints.h"

#include "output/export/pprof.h"
#include "serve/http.h"
#include "serve/metrics.h"

struct endpoints {
    struct tail *tail;
    /* Of the tail's `version`, so that many clients cost little more than one. */
    uint64_t version;
    GBytes *metrics, *profile;
    char *profile_query;
};

static struct http_answer answer_metrics(struct endpoints *endpoints,
                                         const struct tail_state *state)
{
    endpoints->metrics = endpoints->metrics ?: metrics_format(state);
    return (struct http_answer){HTTP_OK, METRICS_CONTENT_TYPE, g_bytes_ref(endpoints->metrics)};
}

static bool parse_choice(struct http_request *request, const char *measure, struct choice *choice,
                         GError **error)
{
    /* Go's servers answer it with a difference, which a whole profile must not be taken for. */
    if (http_parameter(request, "seconds"))
        return failure(error, "'seconds' is not supported; fetch two profiles, and give pprof the "
                              "first as -base");
    struct choice_options options = {
        .layer = (char *)(http_parameter(request, "layer") ?: "heap"),
        .device = (char *)http_parameter(request, "device"),
        .pid = (char *)(http_parameter(request, "pid") ?: EVERY_PROCESS),
        .process = (char *)http_parameter(request, "process"),
        .measure = (char *)measure,
    };
    return choice_parse(&options, choice, error);
}

static struct http_answer answer_profile(struct endpoints *endpoints,
                                         const struct tail_state *state,
                                         struct http_request *request, const char *measure)
{
    g_autoptr(GError) error = NULL;
    struct choice choice;
    if (!parse_choice(request, measure, &choice, &error))
        return http_message(HTTP_BAD_REQUEST, error->message + strspn(error->message, "-"));

    g_autofree char *device = g_uri_escape_string(choice.device ?: "", NULL, FALSE);
    g_autofree char *query =
        g_strdup_printf("%s %u %u %d%d %s %s", measure, choice.layers, choice.pid, !choice.device,
                        !choice.process, device, choice.process ?: "");
    if (!endpoints->profile || !g_str_equal(query, endpoints->profile_query)) {
        OWNED(profile) *profile = profile_of_running(state->replay, state->at_peak, &choice);
        if (!profile)
            return http_message(HTTP_NOT_FOUND,
                                "no running process has memory of that layer, device and name");
        g_bytes_unref(endpoints->profile);
        g_free(endpoints->profile_query);
        endpoints->profile = pprof_encode(profile);
        endpoints->profile_query = g_steal_pointer(&query);
    }
    return (struct http_answer){HTTP_OK, "application/octet-stream",
                                g_bytes_ref(endpoints->profile)};
}

static struct http_answer route(struct endpoints *endpoints, const struct tail_state *state,
                                const char *path, struct http_request *request)
{
    if (g_str_equal(path, "/metrics"))
        return answer_metrics(endpoints, state);
    if (g_str_equal(path, "/debug/pprof/heap"))
        return answer_profile(endpoints, state, request, MEASURES[MEASURE_LIVE].option);
    if (g_str_equal(path, "/debug/pprof/allocs"))
        return answer_profile(endpoints, state, request, MEASURES[MEASURE_ALLOCATED].option);
    return http_message(g_str_equal(path, "/") ? HTTP_OK : HTTP_NOT_FOUND,
                        "memtrace serves /metrics, /debug/pprof/heap and /debug/pprof/allocs");
}

static struct http_answer handle(void *pointer, const char *path, struct http_request *request)
{
    struct endpoints *endpoints = pointer;
    const struct tail_state *state = tail_lock(endpoints->tail);
    if (endpoints->version != state->version) {
        g_clear_pointer(&endpoints->metrics, g_bytes_unref);
        g_clear_pointer(&endpoints->profile, g_bytes_unref);
        endpoints->version = state->version;
    }
    struct http_answer answer = route(endpoints, state, path, request);
    tail_unlock(endpoints->tail);
    return answer;
}

bool endpoints_serve(int listener, struct tail *tail, GError **error)
{
    static struct endpoints endpoints;
    endpoints.tail = tail;
    return http_serve(listener, handle, &endpoints, error);
}
