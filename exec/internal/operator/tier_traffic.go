package operator

// traffic notices when large keys that are in use at one time do not fit. Each row would then move a whole key from disk and back,
// at a cost that grows with the state. Sizes are of memory.
type traffic struct {
	rows, input, readBack int64 // since the last eviction: the rows that came, their size, and that of the keys that they brought back

	sent  int64 // the operator's rows of output at the last eviction
	state int64 // all that has been evicted, not counting what had been before
	debt  int64 // what has been read back beyond its rows' allowance
}

// isThrashing is told of each eviction, and of the rows of output so far. Each row in or out may bring back a few kilobytes,
// and beyond that the whole state may be read twice, as by rows that visit each key once.
func (t *traffic) isThrashing(evicted, sent int64) bool {
	const forRow, forInputByte = 4 << 10, 4
	allowance := forRow*(t.rows+sent-t.sent) + forInputByte*t.input
	*t = traffic{sent: sent, state: t.state + max(0, evicted-t.readBack), debt: max(0, t.debt+t.readBack-allowance)}
	return t.debt > 2*t.state
}
