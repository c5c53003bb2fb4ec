// Allocates only through the C++ library. Each function does so on the line that is marked.
#include <functional>
#include <map>
#include <memory>
#include <sstream>
#include <string>
#include <thread>
#include <unordered_map>
#include <vector>

#define USE __attribute__((noipa))

std::map<int, std::vector<char>> by_number;
std::unordered_map<int, int> hashed;
std::shared_ptr<std::string> shared;
std::function<size_t()> callback;
std::ostringstream stream;

USE void use_map()
{
    by_number[1].resize(4096, 1); // HERE
}

USE void use_hash_table()
{
    hashed.emplace(1, 2); // HERE
}

USE void use_make_shared()
{
    shared = std::make_shared<std::string>(3000, 'x'); // HERE
}

USE void use_function()
{
    callback = std::bind(&std::string::size, *shared); // HERE
}

USE void use_stream()
{
    stream << *shared; // HERE
}

USE void use_thread()
{
    std::thread([] {}).join(); // HERE
}

// Rust's standard library has this name too.
namespace core
{
USE char *use_new()
{
    return new char[2000]; // HERE
}
} // namespace core

int main()
{
    use_map();
    use_hash_table();
    use_make_shared();
    use_function();
    use_stream();
    use_thread();
    delete[] core::use_new();
}
