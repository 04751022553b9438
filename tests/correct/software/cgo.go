package main

// static int square(int number) { return number * number; }
import "C"

func init() {
	square = func(number int) int { return int(C.square(C.int(number))) }
}
