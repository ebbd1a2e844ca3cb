// Package simulation runs live scripts on a virtual clock, over seeded feeds with disorder, outages, wrong clocks,
// partitions that come and go, and restarts. It holds each query's results to those of the same query over a sorted
// file of the rows that it did not reject.
package simulation
