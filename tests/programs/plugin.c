/* A library that allocates in its constructor. It is built twice, under two names. */
#include "truth.h"

#ifndef CONSTRUCTOR
#define CONSTRUCTOR first_constructor
#endif

__attribute__((constructor)) static SITE void CONSTRUCTOR(void)
{
    MALLOC(12345);
}
