// Lines prints the number of newlines in a file, which it reads on all cores. No query can be quicker.
package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
)

func main() {
	const blockSize = 256 << 10
	if len(os.Args) != 2 {
		log.Fatal("usage: lines FILE")
	}
	file, err := os.Open(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	var next, lines atomic.Int64
	var readers sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		readers.Go(func() {
			for block := make([]byte, blockSize); ; {
				size, err := file.ReadAt(block, next.Add(blockSize)-blockSize)
				if lines.Add(int64(bytes.Count(block[:size], []byte{'\n'}))); errors.Is(err, io.EOF) {
					return
				} else if err != nil {
					log.Fatal(err)
				}
			}
		})
	}
	readers.Wait()
	fmt.Println(lines.Load())
}
