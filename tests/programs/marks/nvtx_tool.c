/* Another NVTX tool, which prints some of what it is told. */
#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

#include "../truth.h"

static void mark(const char *text)
{
    say("tool: %s\n", text);
}

static nvtxRangeId_t start(const char *text)
{
    mark(text);
    return 777;
}

static void end(nvtxRangeId_t id)
{
    if (id == 777)
        mark("its own range ends");
}

int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_table)
{
    const NvtxExportTableCallbacks *callbacks = get_table(NVTX_ETID_CALLBACKS);
    NvtxFunctionTable table = NULL;
    callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_CORE, &table, NULL);
    *table[NVTX_CBID_CORE_MarkA] = (NvtxFunctionPointer)mark;
    *table[NVTX_CBID_CORE_RangeStartA] = (NvtxFunctionPointer)start;
    *table[NVTX_CBID_CORE_RangeEnd] = (NvtxFunctionPointer)end;
    return 1;
}
