package convert

import "encoding/binary"

// AppendTimestamp appends a timestamp as RFC 3339 in UTC, with 0, 3 or 6 decimals.
func AppendTimestamp(buf []byte, micros int64) []byte {
	fraction := SinceMultiple(micros, Second)
	return appendFraction(appendSecond(buf, micros-fraction), uint64(fraction))
}

// TimeFormatter is AppendTimestamp for one goroutine, faster when neighbouring timestamps share
// their second. The zero TimeFormatter is ready.
type TimeFormatter struct {
	start, end int64 // the second that text spells
	text       [secondLength]byte
}

const secondLength = len("2026-01-02T10:00:00")

// Append appends a timestamp as AppendTimestamp does.
func (f *TimeFormatter) Append(buf []byte, micros int64) []byte {
	if micros < f.start || micros >= f.end {
		var scratch [24]byte
		f.start = micros - SinceMultiple(micros, Second)
		f.end = f.start + Second
		f.text = [secondLength]byte(appendSecond(scratch[:0], f.start))
	}
	return appendFraction(append(buf, f.text[:]...), uint64(micros-f.start))
}

func appendSecond(buf []byte, micros int64) []byte {
	year, month, day := Date(micros)
	seconds := uint64(SinceMultiple(micros, Day)) / Second
	date := spreadDigits(uint64(year*1e4+month*100+day)) | asciiZeros
	clock := spreadDigits(seconds/3600*1e4+seconds/60%60*100+seconds%60) | asciiZeros
	buf = binary.LittleEndian.AppendUint64(buf, date&0xffffffff|'-'<<32|date>>32&0xffff<<40|'-'<<56)
	buf = binary.LittleEndian.AppendUint64(buf, date>>48|'T'<<16|clock>>16&0xffff<<24|':'<<40|clock>>32<<48)
	return append(buf, ':', byte(clock>>48), byte(clock>>56))
}

// appendFraction ends a timestamp that is the given microseconds past its second.
func appendFraction(buf []byte, micros uint64) []byte {
	if micros == 0 {
		return append(buf, 'Z')
	}
	digits := (spreadDigits(micros) | asciiZeros) >> 16
	if micros%Millisecond == 0 {
		return append(buf, '.', byte(digits), byte(digits>>8), byte(digits>>16), 'Z')
	}
	return binary.LittleEndian.AppendUint64(buf, '.'|digits<<8|'Z'<<56)
}
