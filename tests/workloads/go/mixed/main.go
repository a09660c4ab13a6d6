// usage: mixed MILLISECONDS MODE...
// Runs each mode for that much CPU time. Each crosses between Go and C in another way.
package main

// #include "calls.h"
import "C"

import (
	"os"
	"strconv"
	"syscall"
	"time"
)

var sink int

//go:noinline
func heavy() { sink += int(C.c_heavy()) }

//go:noinline
func light() { C.c_light() }

func split() {
	heavy()
	light()
}

// The twins reach the same C function with stacks of the same depth.
//
//go:noinline
func heavyTwin() { sink += int(C.c_spin(1500000)) }

//go:noinline
func lightTwin() { sink += int(C.c_spin(500000)) }

func twins() {
	heavyTwin()
	lightTwin()
}

//go:noinline
func leaf(rounds int) int {
	total := 0
	for i := 0; i < rounds; i++ {
		total += i * i
	}
	return total
}

var isNested bool

//export calledBack
func calledBack() {
	if isNested {
		light()
	} else {
		sink += leaf(2000000)
	}
}

func callback() { C.c_call_back() }

func thread() { C.c_call_back_on_thread() }

func nested() {
	isNested = true
	C.c_call_back()
	isNested = false
}

var modes = map[string]func(){
	"split": split, "twins": twins, "callback": callback, "thread": thread, "nested": nested,
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func main() {
	milliseconds, _ := strconv.Atoi(os.Args[1])
	for _, mode := range os.Args[2:] {
		for start := cpuTime(); cpuTime()-start < time.Duration(milliseconds)*time.Millisecond; {
			modes[mode]()
		}
	}
}
