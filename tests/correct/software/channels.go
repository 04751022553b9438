// Goroutines that collect garbage and recover from a nil dereference, which Go takes as SIGSEGV.
package main

import "runtime"

var missing *int

// Replaced by a call into C in a build with cgo.
var square = func(number int) int { return number * number }

func work(number int, results chan<- int) {
	defer func() {
		if recover() != nil {
			results <- square(number)
		}
	}()
	runtime.LockOSThread()
	runtime.GC()
	*missing = number
}

func main() {
	results := make(chan int)
	for number := 1; number <= 3; number++ {
		go work(number, results)
	}
	if <-results+<-results+<-results != 14 {
		panic("wrong sum")
	}
}
