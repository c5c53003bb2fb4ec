/* A double of libsanitizer-public.so, compiled against its headers: one context, module and stream.
 */
#include "sanitizer_double.h"

#include <dlfcn.h>
#include <stdbool.h>

#include "../truth.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

#define FATBIN_MAGIC 0xba55ed50
#define CODE_START 0x7000000
#define CODE_SIZE 0x10000
#define CONTEXT ((CUcontext)0x10)
#define MODULE ((CUmodule)0x20)
#define STREAM ((Sanitizer_StreamHandle)0x30)
#define LAUNCH ((Sanitizer_LaunchHandle)0x40)
#define SUCCEED_IF(condition)                 \
    if (!strcmp(__func__, failing_function))  \
        return SANITIZER_ERROR_NOT_SUPPORTED; \
    MUST(condition)

struct double_index threadIdx, blockIdx;

static const char *failing_function;
static Sanitizer_CallbackFunc subscribed;
static bool is_enabled[SANITIZER_CB_DOMAIN_SIZE], has_patches, is_patched;
static void *patches[SANITIZER_INSTRUCTION_MEMCPY_ASYNC + 1];
static void (*waiting_kernel)(void);
static const void *launch_data;

static void call_back(Sanitizer_CallbackDomain domain, Sanitizer_CallbackId id, const void *data)
{
    if (is_enabled[domain])
        subscribed(NULL, domain, id, data);
}

void double_start(const char *failing)
{
    failing_function = failing;
    const char *path = getenv("CUDA_INJECTION64_PATH");
    void *tool = path ? dlopen(path, RTLD_NOW) : NULL;
    if (tool)
        MUST(((int (*)(void))dlsym(tool, "InitializeInjection"))());
}

void double_load_module(const char *cubin, size_t size)
{
    call_back(SANITIZER_CB_DOMAIN_RESOURCE, SANITIZER_CBID_RESOURCE_MODULE_LOADED,
              &(Sanitizer_ResourceModuleData){CONTEXT, MODULE, size, .pCubin = cubin});
}

void double_launch(const char *name, void (*kernel)(void))
{
    Sanitizer_LaunchData launch = {CONTEXT, .hStream = STREAM, .module = MODULE,
                                   .functionName = name, .hLaunch = LAUNCH};
    launch_data = NULL;
    call_back(SANITIZER_CB_DOMAIN_LAUNCH, SANITIZER_CBID_LAUNCH_BEGIN, &launch);
    waiting_kernel = kernel;
    call_back(SANITIZER_CB_DOMAIN_LAUNCH, SANITIZER_CBID_LAUNCH_END, &launch);
}

void double_launch_graph(void)
{
    call_back(SANITIZER_CB_DOMAIN_GRAPHS, SANITIZER_CBID_GRAPHS_LAUNCH_BEGIN,
              &(Sanitizer_GraphLaunchData){.context = CONTEXT});
}

void double_access(Sanitizer_InstructionId instruction, uint64_t offset, uint64_t address,
                   uint32_t flags)
{
    SanitizerCallbackMemoryAccess patch = patches[instruction];
    if (is_patched && patch)
        MUST(patch((void *)launch_data, CODE_START + offset, (void *)address, 4, flags, NULL) ==
             SANITIZER_PATCH_SUCCESS);
}

int double_is_patched(void)
{
    return is_patched;
}

SanitizerResult sanitizerGetResultString(SanitizerResult result, const char **str)
{
    *str = "the double refuses";
    return SANITIZER_SUCCESS;
}

SanitizerResult sanitizerSubscribe(Sanitizer_SubscriberHandle *subscriber,
                                   Sanitizer_CallbackFunc callback, void *userdata)
{
    SUCCEED_IF(!subscribed);
    subscribed = callback;
    return SANITIZER_SUCCESS;
}

SanitizerResult sanitizerEnableDomain(uint32_t enable, Sanitizer_SubscriberHandle subscriber,
                                      Sanitizer_CallbackDomain domain)
{
    SUCCEED_IF(subscribed);
    is_enabled[domain] = enable;
    return SANITIZER_SUCCESS;
}

SanitizerResult sanitizerAddPatches(const void *image, CUcontext ctx)
{
    SUCCEED_IF(ctx == CONTEXT && *(const uint32_t *)image == FATBIN_MAGIC);
    has_patches = true;
    return SANITIZER_SUCCESS;
}

SanitizerResult sanitizerPatchInstructions(const Sanitizer_InstructionId instructionId,
                                           CUmodule module, const char *deviceCallbackName)
{
    SUCCEED_IF(has_patches && module == MODULE && instructionId < COUNT_OF(patches));
    MUST(patches[instructionId] = dlsym(RTLD_DEFAULT, deviceCallbackName));
    return SANITIZER_SUCCESS;
}

SanitizerResult sanitizerPatchModule(CUmodule module)
{
    SUCCEED_IF(module == MODULE);
    is_patched = true;
    return SANITIZER_SUCCESS;
}

SanitizerResult sanitizerUnpatchModule(CUmodule module)
{
    SUCCEED_IF(module == MODULE && is_patched && !waiting_kernel);
    is_patched = false;
    return SANITIZER_SUCCESS;
}

SanitizerResult sanitizerGetFunctionPcAndSize(CUmodule module, const char *functionName,
                                              uint64_t *pc, uint64_t *size)
{
    SUCCEED_IF(module == MODULE);
    *pc = CODE_START;
    *size = CODE_SIZE;
    return SANITIZER_SUCCESS;
}

SanitizerResult sanitizerSetLaunchCallbackData(Sanitizer_LaunchHandle launch, CUfunction kernel,
                                               Sanitizer_StreamHandle stream, const void *userdata)
{
    SUCCEED_IF(launch == LAUNCH && stream == STREAM);
    launch_data = userdata;
    return SANITIZER_SUCCESS;
}

SanitizerResult sanitizerAlloc(CUcontext ctx, void **devPtr, size_t size)
{
    SUCCEED_IF(ctx == CONTEXT);
    MUST(*devPtr = malloc(size));
    return SANITIZER_SUCCESS;
}

SanitizerResult sanitizerFree(CUcontext ctx, void *devPtr)
{
    SUCCEED_IF(ctx == CONTEXT);
    free(devPtr);
    return SANITIZER_SUCCESS;
}

SanitizerResult sanitizerMemcpyHostToDeviceAsync(void *dst, void *src, size_t count,
                                                 Sanitizer_StreamHandle stream)
{
    SUCCEED_IF(stream == STREAM);
    memcpy(dst, src, count);
    return SANITIZER_SUCCESS;
}

SanitizerResult sanitizerMemcpyDeviceToHost(void *dst, void *src, size_t count,
                                            Sanitizer_StreamHandle stream)
{
    SUCCEED_IF(stream == STREAM);
    memcpy(dst, src, count);
    return SANITIZER_SUCCESS;
}

SanitizerResult sanitizerStreamSynchronize(Sanitizer_StreamHandle stream)
{
    SUCCEED_IF(stream == STREAM);
    if (waiting_kernel)
        waiting_kernel();
    waiting_kernel = NULL;
    return SANITIZER_SUCCESS;
}
