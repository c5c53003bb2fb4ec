/* A server's clients, kept or lost: `clients keep|lose|fork|serve|terminate`. */
#include <signal.h>
#include <stdbool.h>
#include <sys/wait.h>

#include "truth.h"

#define CLIENTS 1000
#define LOST_CLIENTS 10

struct client {
    char *buffer;
    long counters[4];
};

struct server {
    struct client **clients;
} server;

static SITE char *new_buffer(void)
{
    return calloc(1, 4 * KIB);
}

static SITE struct client *new_client(void)
{
    return calloc(1, sizeof(struct client));
}

static SITE void accept_clients(void)
{
    server.clients = calloc(CLIENTS, sizeof(struct client *));
    for (int i = 0; i < CLIENTS; i++) {
        server.clients[i] = new_client();
        server.clients[i]->buffer = new_buffer();
    }
}

int main(int argc, char **argv)
{
    MUST(argc == 2);
    bool forks = !strcmp(argv[1], "fork");
    accept_clients();
    if (forks || !strcmp(argv[1], "lose"))
        memset(server.clients, 0, LOST_CLIENTS * sizeof(struct client *));
    if (forks && fork() == 0)
        free(keep(malloc(MIB)));
    while (wait(NULL) > 0)
        continue;
    if (!strcmp(argv[1], "terminate"))
        raise(SIGTERM);
    if (!strcmp(argv[1], "serve")) {
        puts("ready");
        fflush(stdout);
        pause();
    }
    return 0;
}
