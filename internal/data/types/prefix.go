package types

import "encoding/binary"

// Prefix returns the first eight bytes of a key, padded with zeros. Of two keys, one with a lesser
// prefix is the lesser.
func Prefix(key string) uint64 {
	if len(key) >= 8 {
		return binary.BigEndian.Uint64(Bytes(key))
	}
	var first [8]byte
	copy(first[:], key)
	return binary.BigEndian.Uint64(first[:])
}
