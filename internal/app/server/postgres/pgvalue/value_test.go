package pgvalue

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgtype"
	"github.com/shopspring/decimal"
)

// What is decoded from one form must come back the same from both.
func FuzzRoundTrip(f *testing.F) {
	for oid, value := range map[OID]any{
		pgtype.BoolOID: true, pgtype.Int8OID: int64(math.MinInt64), pgtype.Float8OID: 1e-7, pgtype.NumericOID: decimal.New(-150, -2),
		pgtype.TimestamptzOID: time.Unix(1, 5000).UTC(), pgtype.DateOID: time.Unix(-86400, 0).UTC(), pgtype.IntervalOID: "1 year -2 days 3 seconds",
		pgtype.TextArrayOID: []any{"", nil, `"`}, pgtype.NumericArrayOID: []any{decimal.New(1, -1), decimal.New(5, 0)},
	} {
		f.Add(oid, false, AppendText(nil, oid, value))
		f.Add(oid, true, AppendField(nil, oid, true, value)[4:])
	}
	f.Fuzz(func(t *testing.T, oid OID, isBinary bool, data []byte) {
		decoded, err := Decode(oid, isBinary, data)
		value := Plain(decoded)
		if d, ok := value.(decimal.Decimal); ok && max(d.Exponent(), -d.Exponent()) > 1000 {
			return // The engine refuses it.
		} else if err != nil || value == nil || oid == pgtype.DateOID || !isGiven(oid) {
			return
		}
		printed := string(AppendText(nil, oid, value))
		for _, isBinary := range []bool{false, true} {
			again, err := Decode(oid, isBinary, AppendField(nil, oid, isBinary, value)[4:])
			if got := string(AppendText(nil, oid, Plain(again))); err != nil || got != printed {
				t.Errorf("%q comes back as %q, with binary %v: %v", printed, got, isBinary, err)
			}
		}
	})
}

func TestCostlyValuesAreRefused(t *testing.T) {
	for _, test := range []struct {
		oid      OID
		isBinary bool
		data     string
	}{
		{pgtype.Int8ArrayOID, false, "[1:2000000000]={1}"},
		{pgtype.Int8ArrayOID, false, "{" + strings.Repeat("1,", mostElements) + "1}"},
		{pgtype.NumericOID, false, strings.Repeat("1", 1<<20)},
		{pgtype.NumericOID, true, "\x00\x01\x7f\xff\x00\x00\x3f\xff\x00\x01"},
	} {
		if _, err := Decode(test.oid, test.isBinary, []byte(test.data)); err == nil {
			t.Errorf("%.30q is taken", test.data)
		}
	}
}

// isGiven reports whether a result can have the type.
func isGiven(oid OID) bool {
	for _, given := range scalars {
		if oid == given || oid == TypeOf(given).Array {
			return true
		}
	}
	return false
}
