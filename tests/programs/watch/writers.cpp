/* Names with scopes, and a block from an allocator that can throw. */
#include "../truth.h"

namespace shop
{
volatile long sold;

SITE static volatile long *open_till(int, long)
{
    return new long[2];
}
} // namespace shop

int main()
{
    volatile long *till = shop::open_till(0, 0);
    till[1] = 1;
    till[1] = 2;
    shop::sold = 3;
    delete[] till;
}
