/*
 * A server with one container that grows, one that does not, and requests that it loses. All sizes
 * are those that glibc gives in full, so that they are the same whether recorded or not.
 */
#include <sys/prctl.h>

#include "../truth.h"

#ifndef GREETING
#define GREETING 1
#endif
#define MAX_SESSIONS 4000

struct session {
    char *name;
    char state[192];
};

struct request {
    char *body;
    char header[32];
};

struct server {
    struct session **sessions;
    size_t session_count;
    char *settings;
};

struct server *server;
struct session *newest;

SITE static void open_sessions(int count)
{
    while (count--) {
        newest = server->sessions[server->session_count++] = calloc(1, sizeof *newest);
        newest->name = calloc(1, 56);
    }
}

SITE static void lose_requests(int count)
{
    while (count--) {
        struct request *request = keep(calloc(1, sizeof *request));
        request->body = calloc(1, 1000);
        keep(request);
    }
}

/* So that no stale pointer to a request is left in a register or on the stack. */
SITE static void forget(void)
{
    char junk[8192] = {0};
    keep(junk);
    free(keep(calloc(1, 5000)));
}

SITE static void look_here(const char *stage)
{
    pause_at(stage);
}

static void *idle(void *unused)
{
    pause();
    return unused;
}

int main(void)
{
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    pthread_t thread;
    MUST(!pthread_create(&thread, NULL, idle, NULL));
    server = calloc(1, sizeof *server);
    server->sessions = calloc(1, MAX_SESSIONS * sizeof(void *) + 8);
    server->settings = calloc(1, 100008);
    server->settings[0] = GREETING;
    lose_requests(10);
    open_sessions(1000);
    forget();
    look_here("ready");
    lose_requests(30);
    open_sessions(2000);
    forget();
    look_here("grown");
    return 0;
}
