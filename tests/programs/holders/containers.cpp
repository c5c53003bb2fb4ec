// Holds memory in each kind of standard container, and waits. Each path leads to about 256 KiB.
#include <array>
#include <cstdio>
#include <deque>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <unistd.h>
#include <unordered_map>
#include <vector>

constexpr int COUNT = 64, BYTES = 4096;

namespace app
{

struct Session {
    long id = 0;
    char *buffer = new char[BYTES]();
};

struct Handler {
    virtual ~Handler() = default;
};

struct Logger : Handler {
    char *backlog = new char[BYTES]();
};

struct Base {
    std::vector<int> inherited;
};

struct Server : Base {
    std::map<long, long> seen_ids;
    std::vector<Session> by_value;
    std::vector<Session *> by_pointer;
    std::deque<Session> queue;
    std::list<Session> recent;
    std::map<std::string, Session> by_name;
    std::unordered_map<int, std::unique_ptr<Session>> by_id;
    std::vector<std::shared_ptr<Session>> shared;
    std::vector<std::unique_ptr<Handler>> handlers;
    std::vector<std::vector<char>> rows;
    std::array<Session, COUNT> fixed;
    std::optional<std::string> banner;
    std::function<size_t()> callback;
};

Server *server;
void *untyped[COUNT];

} // namespace app

using namespace app;

std::vector<long> &history()
{
    static std::vector<long> samples;
    return samples;
}

int main()
{
    server = new Server;
    server->inherited.resize(COUNT * BYTES / 4);
    server->by_value.resize(COUNT);
    server->queue.resize(COUNT);
    server->recent.resize(COUNT);
    server->banner = std::string(COUNT * BYTES, 'x');
    server->callback = [held = std::vector<char>(COUNT * BYTES)] { return held.size(); };
    history().resize(COUNT * BYTES / 8);
    for (long i = 0; i < 8192; i++)
        server->seen_ids[i] = i;
    for (int i = 0; i < COUNT; i++) {
        server->by_pointer.push_back(new Session);
        server->by_name["a private key, too long to be inline " + std::to_string(i)];
        server->by_id[i] = std::make_unique<Session>();
        server->shared.push_back(std::make_shared<Session>());
        server->handlers.push_back(std::make_unique<Logger>());
        server->rows.emplace_back(BYTES);
        untyped[i] = new Logger;
    }
    std::vector<Session> pending(COUNT);
    std::puts("ready");
    std::fflush(stdout);
    pause();
    return pending.back().id;
}
