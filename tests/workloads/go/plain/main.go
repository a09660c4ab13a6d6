// usage: plain MILLISECONDS MODE...
// Runs each mode in a goroutine, for that much CPU time. Each takes its stack through another part of the runtime.
package main

import (
	"crypto/sha256"
	"fmt"
	"os"
	"reflect"
	"runtime"
	"strconv"
	"syscall"
	"time"
)

var sink int

// It has no frame, so a chain of frame pointers skips its caller.
//
//go:noinline
func leaf(rounds int) int {
	total := 0
	for i := 0; i < rounds; i++ {
		total += i * i
	}
	return total
}

func inlined(rounds int) int { return leaf(rounds) + 1 }

//go:noinline
func heavy() { sink += inlined(300000) }

//go:noinline
func light() { sink += inlined(100000) }

func split() {
	heavy()
	light()
}

var block [1 << 18]byte

func assembly() { sink += int(sha256.Sum256(block[:])[0]) }

func clock() {
	for i := 0; i < 10000; i++ {
		sink += time.Now().Nanosecond()
	}
}

func system() {
	for i := 0; i < 100; i++ {
		sink += runtime.Stack(block[:], false)
	}
}

func signals() {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	pid, tid := os.Getpid(), syscall.Gettid()
	for i := 0; i < 200; i++ {
		syscall.Tgkill(pid, tid, syscall.SIGURG)
	}
}

//go:noinline
func descend(levels int) int {
	var pad [4096]int
	pad[sink&4095] = levels
	if levels == 0 {
		return leaf(1000000)
	}
	return descend(levels-1) + pad[levels]
}

func deep() { sink += descend(5) }

type node struct{ left, right *node }

func grow(levels int) *node {
	if levels == 0 {
		return nil
	}
	return &node{grow(levels - 1), grow(levels - 1)}
}

var trees [8]*node

func garbage() {
	done := make(chan *node)
	for range trees {
		go func() { done <- grow(14) }()
	}
	for i := range trees {
		trees[i] = <-done
	}
}

// Prints each frame as the runtime sees it, and its distance from leaf.
//
//go:noinline
func printCallers() {
	addresses := make([]uintptr, 16)
	frames := runtime.CallersFrames(addresses[:runtime.Callers(2, addresses)])
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		fmt.Printf("%d %s %s:%d\n", int64(frame.PC-reflect.ValueOf(leaf).Pointer()), frame.Function, frame.File, frame.Line)
	}
}

func innermost() { printCallers() }
func between()   { innermost() }
func callers()   { between() }

var modes = map[string]func(){"split": split, "assembly": assembly, "clock": clock, "system": system,
	"signals": signals, "deep": deep, "garbage": garbage, "callers": callers}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

//go:noinline
func repeat(work func(), length time.Duration) {
	start := cpuTime()
	for work(); cpuTime()-start < length; {
		work()
	}
}

func main() {
	milliseconds, _ := strconv.Atoi(os.Args[1])
	done := make(chan bool)
	for _, mode := range os.Args[2:] {
		go func() {
			repeat(modes[mode], time.Duration(milliseconds)*time.Millisecond)
			done <- true
		}()
		<-done
	}
}
