// expect: healthy
// A bounded queue whose length wanders.
#include <deque>
#include <random>
#include <unistd.h>
#include <vector>

int main()
{
    std::mt19937 random(7);
    std::deque<std::vector<char>> queue(100, std::vector<char>(20000, 1));
    for (int i = 0; i < 100000; i++) {
        if (queue.size() == 400 || (!queue.empty() && random() % 2))
            queue.pop_front();
        else
            queue.emplace_back(20000, 1);
        if (i % 500 == 0)
            usleep(10000);
    }
}
