// Writes a CPU profile of itself to cpu.pprof.
package main

import (
	"log"
	"os"
	"runtime/pprof"
)

var sum int

func step(i int) int { return i*i + sum }

//go:noinline
func spin() {
	for i := 0; i < 300_000_000; i++ {
		sum = step(i)
	}
}

func main() {
	file, err := os.Create("cpu.pprof")
	if err == nil {
		err = pprof.StartCPUProfile(file)
	}
	if err != nil {
		log.Fatal(err)
	}
	spin()
	pprof.StopCPUProfile()
}
