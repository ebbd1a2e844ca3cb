// Package reference holds only tests. They generate scripts at random, and compare what the engine
// writes with the answers of slow, obvious evaluators that share no code with it.
//
// Each script comes from a seed, which names its subtest. To try more of them, or one again:
//
//	go test ./test/reference -seeds 100000
//	go test ./test/reference -run TestContinuousQueries -first 4711 -seeds 1
package reference
