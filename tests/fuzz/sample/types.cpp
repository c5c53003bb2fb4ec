// Each kind of type that paths follow. It has its own containers, as the real ones take far more.
namespace std
{

template <class T> struct allocator {
};

template <class A, class B> struct pair {
    A first;
    B second;
};

struct node_base {
    node_base *left, *right;
};

template <class T, class _Alloc = allocator<T>> struct vector {
    T *begin, *end;
};

template <class _Key, class _Val, class _Alloc = allocator<_Val>> struct map {
    node_base header, **buckets;
    _Val first;
};

template <class T> struct aligned_buffer {
    char bytes[sizeof(T)];
};

} // namespace std

struct Opaque;

struct Item {
    Item *next;
    char *cells[1];
};

struct Base {
    virtual long size();
    Opaque *opaque;
};

struct Server : Base {
    std::vector<Item *> items;
    std::map<long, std::pair<long, Item>> by_id;
    std::aligned_buffer<Item> later;
    union {
        long number;
        Server *peer;
    };
    Item *grid[2][3];
};

Server server;
thread_local Item *current;

void visit(void *);

long Base::size()
{
    static Item *last;
    std::vector<Item> local = {last, current};
    visit(&last);
    visit(opaque);
    return local.end - local.begin;
}
