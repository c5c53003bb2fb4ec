// expect: healthy
// Each batch is built up and freed. The run ends with a full one.
#include <list>
#include <string>
#include <unistd.h>

int main()
{
    std::list<std::string> batch;
    for (int i = 0; i < 200000; i++) {
        if (i % 40000 == 0)
            batch.clear();
        batch.emplace_back(200, 'x');
        if (i % 1000 == 0)
            usleep(10000);
    }
}
