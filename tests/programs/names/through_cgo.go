// Allocates only through the C library.
package main

// #include <stdlib.h>
import "C"
import "strings"

//go:noinline
func fill() {
	C.calloc(1, 1<<20)
	C.CString(strings.Repeat("x", 1<<20))
}

func main() {
	fill()
}
