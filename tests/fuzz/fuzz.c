/* libFuzzer's entry points. FUZZ_TARGET picks the target, and FUZZ_SEEDS is a folder for seeds. */
#include "tests/fuzz/fuzz.h"

#include <sanitizer/lsan_interface.h>
#include <string.h>
#include <unistd.h>

#define WIDE_NUMBER 0xff
#define FIRST_NEGATIVE 0xf8
#define FIRST_PAGE 0xe0

int LLVMFuzzerInitialize(int *count, char ***arguments);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static const struct fuzz_target *target;

/* libelf 0.188 does not free its copies of some damaged sections. */
const char *__lsan_default_suppressions(void)
{
    return "leak:libelf.so";
}

bool input_piece(struct input *input, struct input *piece)
{
    if (!input->size)
        return false;
    const uint8_t *end = memmem(input->bytes, input->size, SEPARATOR, strlen(SEPARATOR));
    *piece = (struct input){input->bytes, end ? (size_t)(end - input->bytes) : input->size};
    size_t taken = piece->size + (end ? strlen(SEPARATOR) : 0);
    *input = (struct input){input->bytes + taken, input->size - taken};
    return true;
}

void input_copy(struct input *input, void *to, size_t size)
{
    size_t taken = MIN(size, input->size);
    memset(to, 0, size);
    memcpy(to, input->bytes, taken);
    *input = (struct input){input->bytes + taken, input->size - taken};
}

uint8_t input_byte(struct input *input)
{
    if (!input->size)
        return 0;
    input->size--;
    return *input->bytes++;
}

uint64_t input_number(struct input *input)
{
    uint64_t number = input_byte(input);
    if (number == WIDE_NUMBER)
        input_copy(input, &number, sizeof number);
    else if (number >= FIRST_NEGATIVE)
        number -= WIDE_NUMBER;
    else if (number >= FIRST_PAGE)
        number = (number - FIRST_PAGE + 1) << 12;
    return number;
}

char *input_text(struct input input)
{
    char *text = g_malloc(input.size + 1);
    input_copy(&input, text, input.size + 1);
    return text;
}

void input_save(struct input input, const char *path)
{
    unlink(path); /* or ext4 would write the old one to the disk */
    g_assert_true(g_file_set_contents_full(path, (const char *)input.bytes, (gssize)input.size,
                                           G_FILE_SET_CONTENTS_NONE, 0600, NULL));
}

void seed_add(const void *bytes, size_t size)
{
    static unsigned count;
    g_autofree char *path = g_strdup_printf("%s/seed-%u", g_getenv("FUZZ_SEEDS"), ++count);
    input_save((struct input){bytes, size}, path);
}

void seed_put_number(GString *seed, uint64_t number)
{
    g_string_append_c(seed, MIN(number, FIRST_PAGE) == FIRST_PAGE ? WIDE_NUMBER : number);
    if (number >= FIRST_PAGE)
        g_string_append_len(seed, (const char *)&number, sizeof number);
}

void seed_put_file(GString *seed, const char *path)
{
    g_autofree char *bytes = NULL;
    size_t size;
    g_assert_true(g_file_get_contents(path, &bytes, &size, NULL));
    g_string_append_len(seed, bytes, (gssize)size);
}

void seed_files(char **files)
{
    for (; *files; files++) {
        g_autoptr(GString) seed = g_string_new(NULL);
        seed_put_file(seed, *files);
        seed_add(seed->str, seed->len);
    }
}

int LLVMFuzzerInitialize(G_GNUC_UNUSED int *count, G_GNUC_UNUSED char ***arguments)
{
    g_log_set_always_fatal(G_LOG_LEVEL_CRITICAL | G_LOG_LEVEL_WARNING);
#define PICK(name) target = g_strcmp0(g_getenv("FUZZ_TARGET"), #name) ? target : &name##_target;
    FUZZ_TARGETS(PICK)
    if (!target)
        g_error("set FUZZ_TARGET to one of the names in tests/fuzz/fuzz.h");
    if (!g_getenv("FUZZ_SEEDS"))
        return 0;
    g_auto(GStrv) files = g_strsplit(g_getenv("FUZZ_FILES") ?: "", " ", -1);
    if (target->seed)
        target->seed(files);
    for (const char *const *text = target->texts; text && *text; text++)
        seed_add(*text, strlen(*text));
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    target->run((struct input){bytes, size});
    return 0;
}
