// Fills a global container, which the exit handlers destroy.
#include <map>
#include <unistd.h>
#include <vector>

std::map<int, std::vector<char>> sessions;

int main()
{
    for (int id = 0; id < 2000; id++)
        sessions[id].resize(4096, 1);
    usleep(400000);
}
