// Serves requests, and remembers each one's id to detect a repeat. It frees everything at exit.
#include <map>
#include <memory>
#include <string>
#include <unistd.h>

struct Server {
    std::map<long, std::string> replies;

    void handle(long id)
    {
        replies.try_emplace(id, 300, 'x');
    }
};

std::unique_ptr<Server> server;

int main()
{
    server = std::make_unique<Server>();
    for (long id = 0; id < 20000; id++) {
        server->handle(id);
        if (id % 10 == 0)
            usleep(1000);
    }
}
