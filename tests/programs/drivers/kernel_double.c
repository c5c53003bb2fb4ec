#include "kernel_double.h"

#include <errno.h>

static struct answer next;

void double_will(struct answer answer)
{
    next = answer;
}

int ioctl(__attribute__((unused)) int fd, unsigned long request, ...)
{
    va_list arguments;
    va_start(arguments, request);
    void *argument = va_arg(arguments, void *);
    va_end(arguments);
    struct answer answer = next;
    next = (struct answer){0};
    if (answer.meanwhile)
        answer.meanwhile();
    if (answer.reply)
        memcpy(argument, answer.reply, answer.size);
    errno = answer.error;
    return answer.error ? -1 : 0;
}
