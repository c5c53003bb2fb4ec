/* The version of NVIDIA's driver, and the numbers that CUDA gives its GPUs. */
#include <string.h>

#include "collect/probes/drivers/nvidia.h"
#include "process/procfs.h"

#define OLDEST_BRANCH 515
#define MAX_GPUS 64
#define VISIBLE "CUDA_VISIBLE_DEVICES"

struct setting {
    char version[32];
    uint64_t gpus;  /* a bit for each instance */
    char **visible; /* the entries of CUDA_VISIBLE_DEVICES, or NULL */
    bool has_environment;
};

static void set_version(struct setting *setting, const char *text)
{
    size_t length = strspn(text, "0123456789.");
    g_strlcpy(setting->version, text, MIN(length + 1, sizeof setting->version));
}

static void start_setting(void *setting)
{
    g_autofree char *text = NULL;
    if (g_file_get_contents("/sys/module/nvidia/version", &text, NULL, NULL))
        set_version(setting, text);
}

static void clear_setting(void *setting)
{
    g_strfreev(((struct setting *)setting)->visible);
}

static struct setting *setting_of(struct device_state *state)
{
    static const struct state_class CLASS = {sizeof(struct setting), start_setting, clear_setting};
    return device_state_state(state, &CLASS);
}

void nvidia_learn_version(struct device_state *state, const struct call *call,
                          G_GNUC_UNUSED struct driver_file *file)
{
    struct setting *setting = setting_of(state);
    if (!*setting->version)
        set_version(setting, call_text(call, 0) + 8);
}

void nvidia_leave_out(struct device_state *state, const struct call *call)
{
    const struct command *command = call->probe->detail;
    const char *version = setting_of(state)->version;
    device_state_tally(state, NOTE_GAP, "%s was left out, as NVIDIA driver version %s is not known",
                       command->name, *version ? version : "(not found)");
}

uint32_t nvidia_version(struct device_state *state, const struct call *call)
{
    char *rest = setting_of(state)->version;
    uint64_t parts[3];
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        parts[i] = g_ascii_strtoull(rest + (*rest == '.'), &rest, 10);
    if (parts[0] < OLDEST_BRANCH) {
        nvidia_leave_out(state, call);
        return 0;
    }
    if (parts[0] > NVIDIA_NEWEST_BRANCH)
        device_state_tally(state, NOTE_REMARK,
                           "NVIDIA driver version %s is newer than any that memtrace knows, so its "
                           "calls were decoded as those of branch %d",
                           setting_of(state)->version, NVIDIA_NEWEST_BRANCH);
    return NVIDIA_VERSION(MIN(parts[0], 999), MIN(parts[1], 999), MIN(parts[2], 999));
}

/* As the process was started. One that has ended by now most likely had ours. */
static char **read_visible(pid_t pid)
{
    g_auto(GStrv) environment = procfs_environment(pid);
    const char *list = *environment ? g_environ_getenv(environment, VISIBLE) : g_getenv(VISIBLE);
    return list ? g_strsplit(list, ",", MAX_GPUS) : NULL;
}

void nvidia_add_gpu(struct device_state *state, uint32_t instance)
{
    struct setting *setting = setting_of(state);
    if (!setting->has_environment)
        setting->visible = read_visible(device_state_pid(state));
    setting->has_environment = true;
    if (instance < MAX_GPUS)
        setting->gpus |= UINT64_C(1) << instance;
}

/* The place in CUDA_VISIBLE_DEVICES of the GPU that is `rank`th among the `opened`. */
static uint32_t place_among(char **visible, uint32_t rank, uint32_t opened)
{
    guint64 indexes[MAX_GPUS];
    uint32_t count = 0;
    while (visible[count] && g_ascii_string_to_unsigned(g_strstrip(visible[count]), 10, 0, MAX_GPUS,
                                                        &indexes[count], NULL))
        count++;
    for (uint32_t place = 0; place < count; place++) {
        uint32_t lower = 0;
        for (uint32_t other = 0; other < count; other++)
            lower += indexes[other] < indexes[place];
        /* With no more GPUs open than are listed, the hidden ones have no rank. */
        if (rank == (opened > count ? indexes[place] : lower))
            return place;
    }
    return UNKNOWN_GPU;
}

/* RM numbers all of the machine's GPUs, and CUDA those that the process may use. */
const char *nvidia_gpu_name(struct device_state *state, uint32_t instance)
{
    nvidia_add_gpu(state, instance);
    const struct setting *setting = setting_of(state);
    uint32_t ordinal = UNKNOWN_GPU, opened = __builtin_popcountll(setting->gpus);
    if (setting->visible && g_strv_length(setting->visible) == 1) {
        ordinal = 0;
    } else if (instance < MAX_GPUS) {
        uint32_t rank = __builtin_popcountll(setting->gpus & ((UINT64_C(1) << instance) - 1));
        ordinal = setting->visible ? place_among(setting->visible, rank, opened) : rank;
    }
    return ordinal == UNKNOWN_GPU ? "cuda:unknown" : device_state_device(state, "cuda", ordinal);
}
