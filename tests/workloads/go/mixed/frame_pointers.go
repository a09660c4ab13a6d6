//go:build framepointers

package main

// #cgo CFLAGS: -fno-omit-frame-pointer -DKEEPS_FRAME_POINTER
import "C"
