// Loses C++ objects, and keeps others through the pointers that the language itself offsets.
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "truth.h"

struct Named {
    virtual ~Named() = default;
    std::string name = std::string(100, 'n');
};

struct Counted {
    virtual ~Counted() = default;
    std::vector<int> counts = std::vector<int>(50);
};

struct Both : Named, Counted {
};

struct Peer {
    std::shared_ptr<Peer> other;
    std::map<int, std::string> notes = {{1, std::string(40, 'a')}, {2, std::string(50, 'b')}};
};

static Counted *volatile second_base;
static Named *volatile array;

static void objects()
{
    for (int i = 0; i < 10; i++)
        keep(new Both);
    keep(new Named[3]);
    second_base = new Both;
    array = new Named[4];
}

static void shared_cycle()
{
    for (int i = 0; i < 5; i++) {
        auto first = std::make_shared<Peer>();
        first->other = std::make_shared<Peer>();
        if (i)
            first->other->other = first;
    }
}

SITE static void fail_with(Named *named)
{
    throw std::runtime_error(named->name);
}

static void thrown()
{
    for (int i = 0; i < 3; i++) {
        try {
            auto *named = new Named;
            fail_with(named);
            delete named;
        } catch (const std::exception &) {
        }
    }
}

SCENARIOS(SCENARIO(objects), SCENARIO(shared_cycle), SCENARIO(thrown))
