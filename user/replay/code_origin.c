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
    /* Node.js */
    "^node:|"
    /* Rust */
    "(^|/)library/(core|alloc|std)/src/|^/rustc/|^/rust/deps/|"
    /* Go, and the code that cgo writes */
    "(/(local|lib|opt)/go(lang)?|/go-?1[\\d.]+|/toolchain@[^/]+)/src/|"
    "(^|/)(_cgo_\\w+\\.\\w+|cgo-\\w+-prolog)$",
};
static struct pattern library_sources = {
    .text =
        "/usr/(local/)?include/|/registry/src/[^/]+/|/cargo/registry/|/\\.?cargo/git/|/pkg/mod/|"
        "/\\.conan2?/|/vcpkg_installed/|/(site|dist)-packages/|/node_modules/",
};
static struct pattern package_folders = {
    .text = "^(.*/(site|dist)-packages|.*/python3\\.\\d+t?|.*/registry/src/[^/]+|.*/pkg/mod|"
            ".*/node_modules|.*/usr/(local/)?include|.*)/",
};
static struct pattern system_libraries = {
    .text = "^(/usr)?/(lib64/.*|lib/\\w+-linux-\\w+/.*|lib/[^/]*)\\.so(\\.[\\d.]+)?$",
};
static struct pattern system_files = {.text = "^(/usr)?/(s?bin|lib(32|64|exec)?)/"};

static void *compile(void *text)
{
    return g_regex_new(text, G_REGEX_RAW, 0, NULL);
}

static GRegex *regex_of(struct pattern *pattern)
{
    return g_once(&pattern->compiled, compile, (void *)pattern->text);
}

static bool matches(struct pattern *pattern, const char *path)
{
    return g_regex_match(regex_of(pattern), path, 0, NULL);
}

enum code_origin python_file_origin(const char *file)
{
    if (matches(&python_tracer, file))
        return ORIGIN_STANDARD;
    if (matches(&python_packages, file))
        return ORIGIN_LIBRARY;
    if (matches(&python_standard, file))
        return ORIGIN_STANDARD;
    if (g_str_has_prefix(file, "<ipython-input-"))
        return ORIGIN_OWN;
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

bool is_system_file(const char *path)
{
    return matches(&system_files, path);
}

const char *installed_name(const char *path)
{
    g_autoptr(GMatchInfo) match = NULL;
    int end = 0;
    if (g_regex_match(regex_of(&package_folders), path, 0, &match))
        g_match_info_fetch_pos(match, 0, NULL, &end);
    return path + end;
}

bool is_import_machinery(const char *python_file)
{
    return g_str_has_prefix(python_file, "<frozen importlib._bootstrap");
}

bool is_dynamic_loader(const char *module_name)
{
    return g_str_has_prefix(module_name, "ld-linux") || g_str_has_prefix(module_name, "ld-2.");
}
