#include "replay/wrappers.h"

#include <glib.h>
#include <string.h>

#define ANONYMOUS "(anonymous namespace)"

/* Matched against the short name, less any leading underscores and symbol version. */
static const char *const PATTERNS[] = {
    /* Libraries whose every allocation is made for their caller. */
    "(std|gnu_cxx|c10|alloc|core|hashbrown)::.*",
    "operator new.*",
    /* The compiler's atomic operations on arm64, which a watch sees. */
    "aarch64_(cas|swp|ld(add|clr|eor|set))\\d+_\\w+",
    "memtrace_mstx_add_regions|mstxMemRegionsRegister",
    "(rustc::_+)?(rust|rdl|rg)_(alloc|alloc_zeroed|realloc)|.* as core::alloc::.*",
    /* The C library and the allocators, which the mapping layer sees from inside. */
    "(GI_+)?(libc_|int_|mid_|je_|tc_|mi_)?(malloc|calloc|realloc|reallocarray|memalign)",
    "(GI_+)?(posix_memalign|aligned_alloc|p?valloc|strn?dup|wcsdup|v?asprintf(_chk|_internal)?)",
    "(GI_+)?(s?brk|mmap(64)?|mremap|sysmalloc.*|(default|glibc)_morecore|tcache_init)",
    "(alloc_)?new_heap|grow_heap|int_new_arena|arena_get2|mremap_chunk",
    "([alt]san|msan|hwasan|sanitizer)::.*|interceptor_\\w+",
    /* xmalloc and kin: gnulib, libiberty, git, bash. */
    "(sh_)?x[a-z2]{0,3}(alloc|allocz|allocarray|memdup[z0]?|strn?dup|strdupz|asprintf)",
    "(do_x|rpl_)(m|c|re)alloc|obstack_(newchunk|begin.*)",
    /* Redis */
    "z(try)?(m|c|re)alloc(_usable|_num)?(_internal)?|zstrdup",
    "sds(new|newlen|trynewlen|dup|empty|MakeRoomFor.*)",
    /* SQLite */
    "sqlite3(Mem|Db|Page)?(Malloc|Realloc)(Zero|Raw|RawNN|OrFree)?|sqlite3_(m|re)alloc(64)?",
    "sqlite3DbStrN?Dup|db(MallocRaw|Realloc)Finish|mallocWithAlarm",
    /* CPython */
    "PyMem_.*|PyObject_(Malloc|Calloc|Realloc|Arena.*)|pymalloc_(re)?alloc",
    /* GLib */
    "g_(try_)?(malloc0?|realloc)(_n)?|g_(strn?dup|memdup2?|slice_alloc0?|strdup_v?printf)",
    /* OpenSSL, Perl, Ruby, PostgreSQL, nginx, FFmpeg, liblzma */
    "CRYPTO_(malloc|zalloc|realloc|strn?dup)|Perl_safesys(m|c|re)alloc",
    "(ruby|objspace)_x(m|c|re)alloc[02]?|(re)?palloc0?|pg_(malloc0?|realloc|strdup)",
    "MemoryContextAlloc\\w*|AllocSet(Alloc|Realloc)",
    "ngx_(p?[cn]?alloc|memalign)|av_(mallocz?|calloc|realloc)|lzma_alloc(_zero)?",
    /* HotSpot, V8, x264, binutils */
    "os::(m|re)alloc|(Re)?[aA]llocateHeap|v8::internal::Alloc(AtLeast)?WithRetry|x264_malloc",
    "objalloc_alloc|bfd_(z?m?alloc|realloc)",
    /* The templates of cuda_runtime.h and hip_runtime_api.h */
    "(cuda|hip)(Malloc(Host|Managed|Pitch|Async|FromPoolAsync)?|Host(Alloc|Malloc))",
    NULL,
};

static const char *const ACCELERATOR_PATTERNS[] = {
    /* A runtime that is linked in. Programs use the bare prefixes for their own functions too. */
    "libcudart_static_.*|cudart::.*|cudaRegister.*|cuda(Push|Pop)CallConfiguration|device_stub_.*",
    "(cu|cuda|hip)(Array|Ctx|Device|Event|Free|Func|Get|Graph|Host|Ipc|Launch|Library)\\w*",
    "(cu|cuda|hip)(Malloc|Mem|Module|Occupancy|Pointer|SetDevice|Stream)\\w*|cuInit|cudaInitDevice",
    "(GI_+)?ioctl|drmIoctl|(GI_+)?pthread_once(_slow)?",
    /* PyTorch, up to the operator. */
    "(at|torch)::(\\w+::)*_?(new_)?empty\\w*(::.*)?",
    "at::(\\w+::)*(wrapper_\\w+|create_out|resize_\\w*|maybe_resize_\\w+|set_output\\w*)(::.*)?",
    "at::TensorIterator.*|at::cuda::\\w*HostAllocator.*|at::CachingHostAllocator.*",
    NULL,
};

/* Every frame of these libraries. */
static const char *const RUNTIME_PATTERNS[] = {
    "lib(cuda|cudart|nvidia-[a-z]+|amdhip64|hsa-runtime64|hsakmt|OpenCL|amdocl64|igdrcl)(-\\w+)?",
    "lib(pocl|ze_|ascend|drm).*",
    NULL,
};

/* The nameless frames of these, which tell less than the entry point that leads to them. */
static const char *const FRAMEWORK_PATTERNS[] = {
    "lib(torch|c10|cublas|cudnn|cufft|curand|cusolver|cusparse|nccl|rocblas|MIOpen|rccl).*",
    NULL,
};

/* What only a name shows to be the language's own, in a program that has it linked in. */
static const char *const STANDARD_PATTERNS[] = {
    "start|libc_start_\\w+|start_thread|clone3?",
    /* Rust's traits for its built-in types, as in <&T as core::fmt::Display>::fmt */
    "[^:]* as (core|alloc|std)::.*|(str|char|\\[[^:]*\\])>::.*",
    /* Go's runtime, and the two sides of a call through cgo */
    "runtime\\.\\w.*|cgo_.*|x_cgo_.*|crosscall\\w*|.*\\._(Cfunc_|C2func_|cgo_)\\w+",
    NULL,
};

static const char *const LOADING_PATTERNS[] = {
    "(GI_+)?(libc_)?dlm?open(_mode)?|dl_(open|init|start_user|catch_exception)|GLOBAL__sub_I_.*",
    NULL,
};

static void *compile_patterns(void *list)
{
    const char *const *patterns = list;
    g_autoptr(GString) source = g_string_new("^[_<]*(?:");
    for (size_t i = 0; patterns[i]; i++)
        g_string_append_printf(source, "%s%s", i ? "|" : "", patterns[i]);
    g_string_append(source, ")(?:[.@ ].*)?$");
    return g_regex_new(source->str, G_REGEX_RAW, 0, NULL);
}

static bool matches(GOnce *compiled, const char *const *patterns, const char *text)
{
    return g_regex_match(g_once(compiled, compile_patterns, (void *)patterns), text, 0, NULL);
}

static bool ends_with_operator(const GString *name)
{
    return g_str_has_suffix(name->str, "operator") &&
           (name->len == strlen("operator") ||
            name->str[name->len - strlen("operator") - 1] == ':');
}

/* Past the bracket that closes the one at `at`, or at the end of the text. */
static const char *skip_brackets(const char *at)
{
    int depth = 0;
    do {
        depth += (strchr("<({[", *at) != NULL) - (strchr(">)}]", *at) != NULL);
        at += g_str_has_prefix(at, "->") ? 2 : 1;
    } while (*at && depth > 0);
    return at;
}

char *function_short_name(const char *function)
{
    /* Rust's "<T as Trait>::method" and Python's "f.<locals>.g" have nothing to leave out. */
    if (*function == '<' || *function == '[' || strstr(function, ".<"))
        return g_strdup(function);

    GString *name = g_string_new(NULL);
    for (const char *at = function; *at;) {
        const char *next = strchr("<({[", *at) ? skip_brackets(at) : at + 1;
        if (ends_with_operator(name) && !g_ascii_isalnum(*at) && *at != '_') {
            g_string_append_len(name, at, (gssize)(1 + strcspn(at + 1, "(")));
            break;
        }
        if (g_str_has_prefix(at, ANONYMOUS "::"))
            next += strlen("::");
        else if (*at == '(' && !strstr(next, "::") && !g_str_has_suffix(name->str, "decltype"))
            break;
        else if (*at == ' ' && g_str_has_prefix(next, "const::"))
            next += strlen("const");
        else if (*at == ' ' && *next != '[' && *next != '(')
            g_string_truncate(name, 0); /* that was the return type */
        else if (!strchr("<([ ", *at))
            g_string_append_len(name, at, next - at);
        at = next;
    }
    if (!name->len)
        g_string_assign(name, function);
    return g_string_free(name, FALSE);
}

bool is_wrapper(const char *function)
{
    static GOnce patterns = G_ONCE_INIT;
    g_autofree char *name = function_short_name(function);
    return matches(&patterns, PATTERNS, name);
}

bool is_device_runtime(const char *module)
{
    static GOnce runtimes = G_ONCE_INIT;
    return matches(&runtimes, RUNTIME_PATTERNS, module);
}

bool is_accelerator_wrapper(const char *function, const char *module)
{
    static GOnce frameworks = G_ONCE_INIT, functions = G_ONCE_INIT;
    if (is_device_runtime(module))
        return true;
    if (!function)
        return matches(&frameworks, FRAMEWORK_PATTERNS, module);
    g_autofree char *name = function_short_name(function);
    return matches(&functions, ACCELERATOR_PATTERNS, name);
}

bool is_standard_function(const char *function)
{
    static GOnce patterns = G_ONCE_INIT;
    g_autofree char *name = function_short_name(function);
    return matches(&patterns, STANDARD_PATTERNS, name);
}

bool is_own_java_method(const char *function)
{
    static const char *const methods[] = {
        "[\\w$.\\[\\]]+ "
        "(?!(javax?|jdk|sun|com\\.sun|kotlin|scala)\\.)[\\w$./]+\\.[\\w$<>]+\\(.*\\)",
        NULL,
    };
    static GOnce patterns = G_ONCE_INIT;
    return matches(&patterns, methods, function);
}

bool starts_python(const char *function)
{
    return g_str_has_prefix(function, "Py_Initialize") || !strcmp(function, "pymain_init");
}

bool is_loading_function(const char *function)
{
    static GOnce patterns = G_ONCE_INIT;
    return starts_python(function) || matches(&patterns, LOADING_PATTERNS, function);
}

bool is_mistaken_for_rust(const char *function, const char *file)
{
    return (g_str_has_prefix(function, "core::") || g_str_has_prefix(function, "alloc::")) &&
           *file && !g_str_has_suffix(file, ".rs");
}

bool is_global_operator_new(const char *function)
{
    return g_str_has_prefix(function, "operator new");
}
