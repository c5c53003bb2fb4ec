// expect: growing
// The server sets up, waits for its first client, and only then leaks, on the line that set it up.
#include <string>
#include <unistd.h>
#include <unordered_map>

static std::unordered_map<long, std::string> names;

__attribute__((noipa)) static void remember(long id)
{
    names.emplace(id, std::string(300, 'x')); // CAUSE
}

int main()
{
    long id = 0;
    while (id < 5000)
        remember(id++);
    sleep(2);
    while (id < 35000) {
        remember(id++);
        if (id % 200 == 0)
            usleep(10000);
    }
}
