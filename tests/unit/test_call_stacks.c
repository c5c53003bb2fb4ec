/* How stacks are printed, and which are suppressed. */
#include <string.h>

#include "replay/code_origin.h"
#include "replay/wrappers.h"
#include "tests/unit/made_up_session.h"
#include "tests/unit/suite.h"

#define LIBC "/lib/libc.so.6!"
#define LOADER "/lib64/ld-linux-x86-64.so.2!"
#define LIBSTDCXX "/lib/libstdc++.so.6.0.30!"
#define UNDER_DLOPEN LOADER " <- " LIBC "_dl_catch_exception <- " LIBC "dlopen <- main"

static struct made_up_session *leak_at(const char *text, enum stack_root root, unsigned blocks)
{
    struct made_up_session *session = made_up_new(WHOLE_SESSION);
    uint32_t ledger =
        made_up_ledger(session, made_up_image(session, 1, IMAGE_LAUNCHED), LAYER_HEAP);
    uint32_t stack = made_up_stack(session, text, root);
    for (unsigned i = 0; i < blocks; i++)
        made_up_allocate(session,
                         (struct allocation_record){ledger, 1, stack, .address = i, .size = 100});
    return session;
}

static const struct {
    const char *name, *short_name;
    bool wrapper;
} NAMES[] = {
    {"main", "main", false},
    {"xmalloc", "xmalloc", true},
    {"xrealloc.part.0", "xrealloc.part.0", true},
    {"__GI___strdup", "__GI___strdup", true},
    {"ztrymalloc_usable", "ztrymalloc_usable", true},
    {"_PyObject_Malloc", "_PyObject_Malloc", true},
    {"os::malloc(unsigned long, MEMFLAGS)", "os::malloc", true},
    {"my_malloc_test", "my_malloc_test", false},
    {"std::vector<int, std::allocator<int> >::reserve(unsigned long)", "std::vector::reserve",
     true},
    {"void std::vector<A>::_M_realloc_insert<A>(A&&)", "std::vector::_M_realloc_insert", true},
    {"unsigned long* std::f<int (*)(int)>(int) [clone .isra.0]", "std::f", true},
    {"std::vector<int> load<int>(std::string const&)", "load", false},
    {"std::string const& Cache::get<int>(int) const", "Cache::get", false},
    {"decltype (f()) std::invoke<F>(F&&)", "std::invoke", true},
    {"(anonymous namespace)::parse[abi:cxx11](std::istream&)", "parse", false},
    {"main::{lambda(int)#1}::operator()(int) const", "main::{lambda(int)#1}::operator()", false},
    {"run(std::string) const::{lambda()#1}::operator()() const", "run::{lambda()#1}::operator()",
     false},
    {"std::ostream& std::operator<< <char>(std::ostream&)", "std::operator<< <char>", true},
    {"Pool::operator new(unsigned long)", "Pool::operator new", false},
    {"c10::alloc_cpu(unsigned long)", "c10::alloc_cpu", true},
    {"alloc::raw_vec::finish_grow", "alloc::raw_vec::finish_grow", true},
    {"<alloc::vec::Vec<T> as Clone>::clone", "<alloc::vec::Vec<T> as Clone>::clone", true},
    {"broken<(", "broken", false},
};

START_TEST(wrappers_are_known_by_their_qualified_name)
{
    g_autofree char *short_name = function_short_name(NAMES[_i].name);
    ck_assert_str_eq(short_name, NAMES[_i].short_name);
    ck_assert_int_eq(is_wrapper(NAMES[_i].name), NAMES[_i].wrapper);
}
END_TEST

static const struct {
    const char *given;
    enum stack_root root;
    const char *function, *source, *stack;
} STACKS[] = {
    {LIBSTDCXX "operator new(unsigned long) <- a <- main", STACK_WHOLE, "a", "/src/app.c:7",
     "a <- main"},
    {LIBC "strdup <- xstrdup <- a", STACK_BROKEN, "a", "/src/app.c:7",
     "strdup <- xstrdup <- a <- [unwinding failed]"},
    {"xmalloc", STACK_TOO_DEEP, "xmalloc", "/src/app.c:7", "xmalloc <- [depth limit]"},
    {"my_pool_get(int) <- a", STACK_WHOLE, "a", "/src/app.c:7", "my_pool_get(int) <- a"},
    {"s.so! <- s.so!sqlite3Malloc <- s.so! <- app!a", STACK_WHOLE, "s.so+0x10", "",
     "s.so+0x10 <- sqlite3Malloc <- s.so+0x10 <- a"},
    {"s.so! <- s.so!sqlite3Malloc <- app!a", STACK_WHOLE, "a", "",
     "s.so+0x10 <- sqlite3Malloc <- a"},
    {"s.so!open <- a", STACK_WHOLE, "a", "/src/app.c:7", "open <- a"},
    {LIBC "fopen <- app!", STACK_WHOLE, "app+0x10", "", "fopen <- app+0x10"},
    {LIBC " <- " LIBC "exit <- app!_start", STACK_WHOLE, "exit", "",
     "libc.so.6+0x10 <- exit <- _start"},
    {LIBC " <- a", STACK_WHOLE, "a", "/src/app.c:7", "libc.so.6+0x10 <- a"},
    {"", STACK_NONE, "[no stack]", "", "[no stack]"},
};

START_TEST(stacks_print_from_the_allocators_caller_outward)
{
    OWNED(made_up_session) *session = leak_at(STACKS[_i].given, STACKS[_i].root, 1);
    OWNED_FRAME_RULES rules = {g_strsplit("^my_pool_get$", " ", -1)};
    ck_assert(frame_rules_prepare(&rules, NULL));
    session->options.frame_rules = &rules;
    const struct table *table = made_up_table(session, "LIVE AT END");
    ck_assert_str_eq(table_text(table, 0, "FUNCTION"), STACKS[_i].function);
    ck_assert_str_eq(table_text(table, 0, "SOURCE"), STACKS[_i].source);
    ck_assert_str_eq(table_text(table, 0, "CALL STACK"), STACKS[_i].stack);
    ck_assert_uint_eq(
        table_number(made_up_table(session, "PROFILE DETAILS"), 0, "Whole Stacks (%)"),
        STACKS[_i].root == STACK_WHOLE ? 10000 : 0);
}
END_TEST

static const struct {
    const char *file;
    enum code_origin origin;
} SOURCES[] = {
    {"/usr/include/c++/12/bits/hashtable.h", ORIGIN_STANDARD},
    {"/opt/conda/x86_64-conda-linux-gnu/include/c++/13.2.0/bits/stl_tree.h", ORIGIN_STANDARD},
    {"/usr/include/x86_64-linux-gnu/c++/12/bits/gthr-default.h", ORIGIN_STANDARD},
    {"/usr/src/rustc-1.63.0/library/alloc/src/fmt.rs", ORIGIN_STANDARD},
    {"/rust/deps/hashbrown-0.15.2/src/raw/mod.rs", ORIGIN_STANDARD},
    {"/usr/local/go/src/runtime/cgocall.go", ORIGIN_STANDARD},
    {"/usr/include/boost/container/vector.hpp", ORIGIN_LIBRARY},
    {"/home/a/.cargo/registry/src/index.crates.io-6f17/serde-1.0.1/src/de.rs", ORIGIN_LIBRARY},
    {"/home/a/go/pkg/mod/github.com/a/b@v1.0.0/b.go", ORIGIN_LIBRARY},
    {"/home/a/go/src/app/main.go", ORIGIN_OWN},
    {"/usr/src/app/include/cache.h", ORIGIN_OWN},
    {"/home/a/c++/library/core/main.cpp", ORIGIN_OWN},
};

START_TEST(sources_are_known_by_their_path)
{
    ck_assert_int_eq(source_file_origin(SOURCES[_i].file), SOURCES[_i].origin);
}
END_TEST

#define IMPORT "@<frozen importlib._bootstrap>"
#define NUMPY "@/venv/lib/python3.12/site-packages/numpy/core.py"

static const struct {
    const char *stack;
    bool is_loading;
} LOADS[] = {
    {"a <- main", false},
    {UNDER_DLOPEN, true},
    {"/lib/s.so!init <- " UNDER_DLOPEN, true},
    {"own_constructor <- " UNDER_DLOPEN, false},
    {LIBSTDCXX " <- " LOADER " <- " LOADER, true},
    {LOADER " <- " LOADER "_dl_allocate_tls <- " LIBC "pthread_create <- main", false},
    {"app!grow <- app!Py_InitializeFromConfig <- app!main", true},
    {"grow <- Py_InitializeFromConfig <- main", true},
    {"<module>" NUMPY " <- load" IMPORT " <- <module>@/a.py", true},
    {"<module>" NUMPY " <- load" IMPORT " <- <module>@<string>", true},
    {"f@<string> <- <module>" NUMPY " <- load" IMPORT " <- <module>@<string>", true},
    {"zeros" NUMPY " <- <module>@/b.py <- load" IMPORT " <- <module>@/a.py", false},
    {"zeros" NUMPY " <- <module>@/a.py", false},
    {"work" NUMPY, false},
    {"", false},
};

START_TEST(loading_code_is_told_from_running_it)
{
    OWNED(made_up_session) *session =
        leak_at(LOADS[_i].stack, *LOADS[_i].stack ? STACK_WHOLE : STACK_NONE, 1);
    OWNED(call_stacks) *stacks = call_stacks_new(session->replay, NULL);
    ck_assert_int_eq(call_stacks_is_loading(stacks, 1), LOADS[_i].is_loading);
}
END_TEST

static void expect_suppressed(struct made_up_session *session, bool suppressed)
{
    ck_assert_uint_eq(table_rows(made_up_table(session, "SUPPRESSED")), suppressed);
    ck_assert_uint_eq(table_rows(made_up_table(session, "LIVE AT END")), !suppressed);
    ck_assert_uint_gt(table_number(made_up_table(session, "MEMORY SUMMARY"), 0, "LIVE BYTES"), 0);
}

static const struct {
    const char *stack;
    unsigned blocks;
    bool suppressed;
} RUNTIME[] = {
    {LIBSTDCXX " <- " LOADER " <- " LOADER, 1, true},
    {LIBSTDCXX " <- " UNDER_DLOPEN, 1, true},
    {"_GLOBAL__sub_I_eh_alloc.cc <- __libc_start_main", 1, true},
    {LIBC "_IO_file_doallocate <- " LIBC "puts <- main", 1, true},
    {"_IO_file_doallocate <- puts <- main", 1, true},
    {LOADER " <- " UNDER_DLOPEN, 5, true},
    {LOADER " <- " LOADER "_dl_allocate_tls <- " LIBC "pthread_create <- main", 8, true},
    {LIBC " <- " LIBC "setlocale <- main", 1, true},
    {LIBC "_IO_file_doallocate <- " LIBC "fgets <- main", 50, false},
    {"plugin.so! <- " UNDER_DLOPEN, 1, false},
    {LIBC "strdup <- plugin.so!init <- " UNDER_DLOPEN, 1, false},
    {LIBC "strdup <- " UNDER_DLOPEN, 1, false},
    {LIBSTDCXX "operator new(unsigned long) <- plugin.so! <- " LOADER, 1, false},
    {"callback <- " LIBC "dl_iterate_phdr <- main", 1, false},
    {"my_setlocale <- main", 1, false},
    {LIBC " <- " LIBC "fopen <- main", 1, false},
};

START_TEST(only_the_runtimes_own_blocks_are_suppressed)
{
    OWNED(made_up_session) *session = leak_at(RUNTIME[_i].stack, STACK_WHOLE, RUNTIME[_i].blocks);
    expect_suppressed(session, RUNTIME[_i].suppressed);
}
END_TEST

static const struct {
    const char *contents;
    bool suppressed;
} FILES[] = {
    {"leak:load", true},
    {"\xef\xbb\xbf# known\r\n\r\n  LEAK : Config::load  \r\n", true},
    {"leak:other\rleak:^main$\t# why\r", true},
    {"leak:^Config::load$", true},
    {"leak:Con*::*ad", true},
    {"leak:libx.so", true},
    {"leak:src/app.c$", true},
    {"leak:^load", false},
    {"leak:^mai$", false},
    {"leak:^main*main$", false},
    {"leak:C.nfig", false},
    {"# leak:main\n", false},
    {"", false},
};

START_TEST(suppression_files_are_read_as_people_save_them)
{
    OWNED(made_up_session) *session =
        leak_at("/lib/libx.so.1! <- Config::load(int) <- main", STACK_WHOLE, 1);
    const char *contents = FILES[_i].contents;
    ck_assert(suppressions_parse(session->options.suppressions, contents, strlen(contents), NULL));
    expect_suppressed(session, FILES[_i].suppressed);
}
END_TEST

static const struct {
    const char *contents;
    size_t length;
    const char *message;
} BAD_FILES[] = {
    {"leak:a\r\nmain", 12, "line 2: 'main' is not a suppression"},
    {"race:a", 6, "leak:FUNCTION"},
    {"leak: ", 6, "no pattern"},
    {"{\n", 2, "Valgrind"},
    {"\xff\xfel\0", 4, "UTF-16"},
};

START_TEST(a_bad_suppression_file_is_explained)
{
    OWNED(suppressions) *suppressions = suppressions_new();
    g_autoptr(GError) error = NULL;
    ck_assert(
        !suppressions_parse(suppressions, BAD_FILES[_i].contents, BAD_FILES[_i].length, &error));
    ck_assert_ptr_nonnull(strstr(error->message, BAD_FILES[_i].message));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, wrappers_are_known_by_their_qualified_name, 0, G_N_ELEMENTS(NAMES));
    tcase_add_loop_test(tests, stacks_print_from_the_allocators_caller_outward, 0,
                        G_N_ELEMENTS(STACKS));
    tcase_add_loop_test(tests, sources_are_known_by_their_path, 0, G_N_ELEMENTS(SOURCES));
    tcase_add_loop_test(tests, loading_code_is_told_from_running_it, 0, G_N_ELEMENTS(LOADS));
    tcase_add_loop_test(tests, only_the_runtimes_own_blocks_are_suppressed, 0,
                        G_N_ELEMENTS(RUNTIME));
    tcase_add_loop_test(tests, suppression_files_are_read_as_people_save_them, 0,
                        G_N_ELEMENTS(FILES));
    tcase_add_loop_test(tests, a_bad_suppression_file_is_explained, 0, G_N_ELEMENTS(BAD_FILES));
}
