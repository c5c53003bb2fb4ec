/* Every form of NVTX's marks and ranges, from NVIDIA's headers. */
#include <nvtx3/nvToolsExt.h>

#include "../truth.h"

#define EVENT(type, member, value)                                   \
    (&(nvtxEventAttributes_t){.version = NVTX_VERSION,               \
                              .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE, \
                              .messageType = NVTX_MESSAGE_##type,    \
                              .message.member = (value)})
#define ASCII(text) EVENT(TYPE_ASCII, ascii, text)

static void plain(void)
{
    nvtxMarkA("mark A");
    nvtxMarkEx(ASCII("mark Ex"));
    nvtxRangePushA("push A");
    nvtxRangePushEx(ASCII("push Ex"));
    nvtxRangePop();
    usleep(100);
    nvtxRangePop();
    nvtxRangeId_t first = nvtxRangeStartA("start A");
    nvtxRangeEnd(nvtxRangeStartEx(ASCII("start Ex")));
    usleep(100);
    nvtxRangeEnd(first);
}

static void wide(void)
{
    nvtxMarkW(L"mark W \u00e9\u20ac\U0001f600");
    nvtxMarkEx(EVENT(TYPE_UNICODE, unicode, L"mark Ex W"));
    nvtxRangeId_t id = nvtxRangeStartW(L"start W");
    nvtxRangePushW(L"push W");
    nvtxRangeEnd(id);
    usleep(100);
    nvtxRangePop();
    nvtxMarkA(NULL);
    nvtxMarkW(NULL);
    nvtxMarkEx(EVENT(UNKNOWN, ascii, (const char *)8));
}

static nvtxStringHandle_t registered;

static void mark_registered(void)
{
    nvtxMarkEx(EVENT(TYPE_REGISTERED, registered, registered));
}

static void domains(void)
{
    nvtxDomainHandle_t one = nvtxDomainCreateA("one"), two = nvtxDomainCreateW(L"two");
    registered = nvtxDomainRegisterStringA(NULL, "registered A");
    in_child(mark_registered);
    nvtxDomainMarkEx(
        two, EVENT(TYPE_REGISTERED, registered, nvtxDomainRegisterStringW(two, L"registered W")));
    nvtxDomainRangePushEx(one, ASCII("in one"));
    nvtxDomainRangePushEx(two, ASCII("in two"));
    nvtxRangeId_t id = nvtxDomainRangeStartEx(one, ASCII("started in one"));
    nvtxDomainRangePop(one);
    usleep(100);
    nvtxDomainRangeEnd(one, id);
    usleep(100);
    nvtxDomainRangePop(two);
    nvtxDomainDestroy(one);
}

static void ready(void)
{
    pause_at("ready");
}

static void goodbye(void)
{
    say("goodbye\n");
}

SCENARIOS(SCENARIO(plain), SCENARIO(wide), SCENARIO(domains), SCENARIO(ready), SCENARIO(goodbye))
