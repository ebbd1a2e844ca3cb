// Package source turns records into streams: it gives rows their instants, puts them in order, and
// tells how far time has come.
//
// Each step is a Feed that reads others. A timeline holds the rows of one partition until its progress, the largest time
// less the lateness, has reached them. A source's progress is the least of its active partitions', and their rows are
// merged by time. A Chain reads one source after another and drops their overlap, as THEN asks.
package source
