// Calls C from goroutines whose stacks grow, and so move, between the calls.
package main

/*
#include "truth.h"

SITE void from_go(void)
{
    free(releasing(MALLOC(3000)));
    MALLOC(5000);
}
*/
import "C"

import "sync"

func descend(levels int) int {
	if levels == 0 {
		return 0
	}
	if levels%5000 == 0 {
		C.from_go()
	}
	return descend(levels-1) + 1
}

func main() {
	var group sync.WaitGroup
	for i := 0; i < 4; i++ {
		group.Add(1)
		go func() {
			defer group.Done()
			if descend(100000) != 100000 {
				panic("wrong depth")
			}
		}()
	}
	group.Wait()
}
