// Keeps 48 MiB in Go's own heap.
package main

import (
	"bytes"
	"fmt"
)

func main() {
	var kept [][]byte
	for i := 0; i < 48*1024; i++ {
		kept = append(kept, bytes.Repeat([]byte{1}, 1024))
	}
	fmt.Println(len(kept))
}
