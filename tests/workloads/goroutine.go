// Spins in a goroutine. The binary has frame pointers but no .eh_frame.
package main

//go:noinline
func leaf(rounds int) int {
	total := 0
	for i := 0; i < rounds; i++ {
		total += i * i
	}
	return total
}

//go:noinline
func middle() int {
	return leaf(1000000) + 1
}

func main() {
	done := make(chan bool)
	go func() {
		for i := 0; i < 500; i++ {
			middle()
		}
		done <- true
	}()
	<-done
}
