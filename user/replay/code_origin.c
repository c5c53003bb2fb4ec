#include "replay/code_origin.h"

#include <glib.h>
#include <string.h>

struct pattern {
    const char *text;
    GOnce compiled;
};

static struct pattern python_packages = {.text = "/(site|dist)-packages/"};
static struct pattern python_standard = {.text = "^$|^<frozen |/lib(64)?/python3\\.\\d+t?/"};
static struct pattern python_tracer = {.text = "/memtrace/_\\w+\\.py$|/sitecustomize\\.py$"};

static struct pattern standard_sources = {
    .text =
        /* The headers of C++ and of the compiler, and a C or C++ library that is linked in */
    "/include/([\\w-]+/)?c\\+\\+/|/lib(64)?/(gcc|clang)/|/libstdc\\+\\+-v3/|/libgcc/|"
    "/glibc-\\d|/musl-\\d|\\.\\./sysdeps/|"
    /* Rust */
    "(^|/)library/(core|alloc|std)/src/|^/rustc/|^/rust/deps/|"
    /* Go, and the code that cgo writes */
    "(/(local|lib|opt)/go(lang)?|/go-?1[\\d.]+|/toolchain@[^/]+)/src/|"
    "(^|/)(_cgo_\\w+\\.\\w+|cgo-\\w+-prolog)$",
};
static struct pattern library_sources = {
    .text =
        "/usr/(local/)?include/|/registry/src/[^/]+/|/cargo/registry/|/\\.?cargo/git/|/pkg/mod/|"
        "/\\.conan2?/|/vcpkg_installed/|/(site|dist)-packages/",
};
static struct pattern system_libraries = {
    .text = "^(/usr)?/(lib64/.*|lib/\\w+-linux-\\w+/.*|lib/[^/]*)\\.so(\\.[\\d.]+)?$",
};

static void *compile(void *text)
{
    return g_regex_new(text, G_REGEX_RAW, 0, NULL);
}

static bool matches(struct pattern *pattern, const char *path)
{
    return g_regex_match(g_once(&pattern->compiled, compile, (void *)pattern->text), path, 0, NULL);
}

enum code_origin python_file_origin(const char *file)
{
    if (matches(&python_tracer, file))
        return ORIGIN_STANDARD;
    if (matches(&python_packages, file))
        return ORIGIN_LIBRARY;
    if (matches(&python_standard, file))
        return ORIGIN_STANDARD;
    return *file == '<' || strstr(file, "/torchinductor_") ? ORIGIN_GENERATED : ORIGIN_OWN;
}

enum code_origin source_file_origin(const char *file)
{
    if (matches(&standard_sources, file))
        return ORIGIN_STANDARD;
    return matches(&library_sources, file) ? ORIGIN_LIBRARY : ORIGIN_OWN;
}

bool is_system_library(const char *path)
{
    return matches(&system_libraries, path);
}

bool is_import_machinery(const char *python_file)
{
    return g_str_has_prefix(python_file, "<frozen importlib._bootstrap");
}

bool is_dynamic_loader(const char *module_name)
{
    return g_str_has_prefix(module_name, "ld-linux") || g_str_has_prefix(module_name, "ld-2.");
}
