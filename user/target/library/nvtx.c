/* The tool's side of NVTX. Handles, which are pointers to the program, are numbers here. */
#include "target/library/injection.h"
#include "target/library/nvtx_text.h"

#define VARIABLE "NVTX_INJECTION64_PATH"
#define CALLBACKS_TABLE 1
/* What a push or pop returns with no tool, too. */
#define DEPTH_NOT_TRACKED (-2)

enum {
    CORE = 1,
    DOMAINS = 5
};
enum {
    MESSAGE_ASCII = 1,
    MESSAGE_WIDE,
    MESSAGE_REGISTERED
};

struct attributes {
    uint16_t version, size;
    uint32_t category_to_payload[7];
    int32_t message_type;
    const void *message;
};

struct callbacks {
    size_t size;
    int (*get_table)(unsigned module, any_function ***table, unsigned *size);
};

typedef const struct callbacks *export_getter(uint32_t id);

static struct {
    void (*mark_ex)(const struct attributes *), (*mark_a)(const char *), (*mark_w)(const wchar_t *);
    uint64_t (*start_ex)(const struct attributes *), (*start_a)(const char *),
        (*start_w)(const wchar_t *);
    void (*end)(uint64_t);
    int (*push_ex)(const struct attributes *), (*push_a)(const char *), (*push_w)(const wchar_t *);
    int (*pop)(void);
    void (*domain_mark)(uint64_t, const struct attributes *);
    uint64_t (*domain_start)(uint64_t, const struct attributes *);
    void (*domain_end)(uint64_t, uint64_t);
    int (*domain_push)(uint64_t, const struct attributes *), (*domain_pop)(uint64_t);
    uint64_t (*register_a)(uint64_t, const char *), (*register_w)(uint64_t, const wchar_t *);
    uint64_t (*create_a)(const char *), (*create_w)(const wchar_t *);
} earlier;

static uint64_t tell_a(enum announcement what, const char *text, uint64_t id)
{
    announce_text(what, BY_NVTX, text, id);
    return id;
}

/* Not inlined, so that only wide texts take so much stack. */
__attribute__((noinline)) static uint64_t tell_w(enum announcement what, const wchar_t *text,
                                                 uint64_t id)
{
    struct text_buffer buffer;
    return tell_a(what, narrowed(text, &buffer), id);
}

static uint64_t tell_ex(enum announcement what, const struct attributes *event, uint64_t id)
{
    switch (event && event->size >= sizeof *event ? event->message_type : 0) {
    case MESSAGE_ASCII:
        return tell_a(what, event->message, id);
    case MESSAGE_WIDE:
        return tell_w(what, event->message, id);
    case MESSAGE_REGISTERED:
        return tell_a(what, remembered_text((uintptr_t)event->message), id);
    default:
        return tell_a(what, NULL, id);
    }
}

#define DEFINE_FORM(form, type)                                                                \
    static void mark_##form(type text)                                                         \
    {                                                                                          \
        tell_##form(ANNOUNCE_MARK, text, 0);                                                   \
        PASS_ON(mark_##form, (void)0, text);                                                   \
    }                                                                                          \
    static uint64_t start_##form(type text)                                                    \
    {                                                                                          \
        return tell_##form(ANNOUNCE_START, text, PASS_ON(start_##form, new_range_id(), text)); \
    }                                                                                          \
    static int push_##form(type text)                                                          \
    {                                                                                          \
        tell_##form(ANNOUNCE_PUSH, text, 0);                                                   \
        return PASS_ON(push_##form, DEPTH_NOT_TRACKED, text);                                  \
    }

DEFINE_FORM(a, const char *)
DEFINE_FORM(w, const wchar_t *)
DEFINE_FORM(ex, const struct attributes *)

static void end(uint64_t id)
{
    announce_end(ANNOUNCE_END, BY_NVTX, id);
    PASS_ON(end, (void)0, id);
}

static int pop(void)
{
    announce_end(ANNOUNCE_POP, BY_NVTX, 0);
    return PASS_ON(pop, DEPTH_NOT_TRACKED, );
}

static void domain_mark(uint64_t domain, const struct attributes *event)
{
    tell_ex(ANNOUNCE_MARK, event, 0);
    PASS_ON(domain_mark, (void)0, domain, event);
}

static uint64_t domain_start(uint64_t domain, const struct attributes *event)
{
    return tell_ex(ANNOUNCE_START, event, PASS_ON(domain_start, new_range_id(), domain, event));
}

static void domain_end(uint64_t domain, uint64_t id)
{
    announce_end(ANNOUNCE_END, BY_NVTX, id);
    PASS_ON(domain_end, (void)0, domain, id);
}

static int domain_push(uint64_t domain, const struct attributes *event)
{
    tell_ex(ANNOUNCE_PUSH, event, domain);
    return PASS_ON(domain_push, DEPTH_NOT_TRACKED, domain, event);
}

static int domain_pop(uint64_t domain)
{
    announce_end(ANNOUNCE_POP, BY_NVTX, domain);
    return PASS_ON(domain_pop, DEPTH_NOT_TRACKED, domain);
}

static uint64_t register_a(uint64_t domain, const char *text)
{
    uint64_t handle = PASS_ON(register_a, handle_of(text), domain, text);
    remember_text(handle, text);
    return handle;
}

static uint64_t register_w(uint64_t domain, const wchar_t *wide)
{
    struct text_buffer buffer;
    const char *text = narrowed(wide, &buffer);
    uint64_t handle = PASS_ON(register_w, handle_of(text), domain, wide);
    remember_text(handle, text);
    return handle;
}

static uint64_t create_a(const char *name)
{
    return PASS_ON(create_a, handle_of(name), name);
}

static uint64_t create_w(const wchar_t *name)
{
    struct text_buffer buffer;
    return PASS_ON(create_w, handle_of(narrowed(name, &buffer)), name);
}

static const struct tool_slot SLOTS[] = {
    SLOT(CORE, 1, mark_ex),
    SLOT(CORE, 2, mark_a),
    SLOT(CORE, 3, mark_w),
    SLOT(CORE, 4, start_ex),
    SLOT(CORE, 5, start_a),
    SLOT(CORE, 6, start_w),
    SLOT(CORE, 7, end),
    SLOT(CORE, 8, push_ex),
    SLOT(CORE, 9, push_a),
    SLOT(CORE, 10, push_w),
    SLOT(CORE, 11, pop),
    SLOT(DOMAINS, 1, domain_mark),
    SLOT(DOMAINS, 2, domain_start),
    SLOT(DOMAINS, 3, domain_end),
    SLOT(DOMAINS, 4, domain_push),
    SLOT(DOMAINS, 5, domain_pop),
    SLOT(DOMAINS, 10, register_a),
    SLOT(DOMAINS, 11, register_w),
    SLOT(DOMAINS, 12, create_a),
    SLOT(DOMAINS, 13, create_w),
};

static any_function *find(void *get_export, const struct tool_slot *slot)
{
    const struct callbacks *callbacks = ((export_getter *)get_export)(CALLBACKS_TABLE);
    any_function **table = NULL;
    unsigned size = 0;
    return callbacks && callbacks->get_table(slot->module, &table, &size) && slot->index < size
               ? table[slot->index]
               : NULL;
}

static int start_earlier(void *get_export)
{
    int (*start)(void *) =
        earlier_tool(VARIABLE, "InitializeInjectionNvtx2", "InitializeInjectionNvtx2Preinject");
    return start && start(get_export);
}

/* Each library that includes NVTX's headers calls these for its own tables. 0 is failure. */
EXPORTED int InitializeInjectionNvtx2(void *get_export);
EXPORTED int InitializeInjectionNvtxExtension(void *module);

int InitializeInjectionNvtx2(void *get_export)
{
    inject(&(struct injection){find, start_earlier, SLOTS, sizeof SLOTS / sizeof *SLOTS},
           get_export);
    return 1;
}

/* Payloads, counters and the like are the earlier tool's alone. */
int InitializeInjectionNvtxExtension(void *module)
{
    int (*start)(void *) =
        earlier_tool(VARIABLE, __func__, "InitializeInjectionNvtxExtensionPreinject");
    return start ? start(module) : 0;
}
