// Empty does nothing: it is the least time that a Go program can take.
package main

func main() {}
