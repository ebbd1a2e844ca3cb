package govalue

import (
	"database/sql"
	"database/sql/driver"
	"fmt"
	"math"
	"reflect"
	"strings"
	"testing"
	"time"

	shopspring "github.com/shopspring/decimal"

	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
)

type (
	level   int64
	stamp   time.Time
	doubled int64
	circle  struct{}
)

func (d doubled) Value() (driver.Value, error) { return int64(2 * d), nil }
func (c circle) Value() (driver.Value, error)  { return c, nil }

var (
	noon  = time.Date(2026, 1, 2, 12, 0, 0, 0, time.UTC)
	money = types.Type{Kind: types.KindDecimal, Precision: 5, Scale: 2}
)

// outcome spells a value, or an error after a "!".
func outcome(t types.Type, v types.Value, err error) string {
	switch {
	case err != nil:
		return "!" + err.Error()
	case v.Null:
		return "NULL"
	}
	return text(t, v)
}

func agrees(got, want string) bool {
	return got == want || strings.HasPrefix(got, "!") && strings.HasPrefix(want, "!") && strings.Contains(got, want[1:])
}

func TestFromAndColumn(t *testing.T) {
	for _, c := range []struct {
		v    any
		t    types.Type
		want string
	}{
		{7, types.Int, "7"}, {int32(-7), types.Int, "-7"}, {level(3), types.Int, "3"}, {doubled(3), types.Int, "6"},
		{new(7), types.Int, "7"}, {(*int)(nil), types.Int, "NULL"}, {(*doubled)(nil), types.Int, "NULL"},
		{uint64(math.MaxUint64), types.Int, "!overflows INT"}, {uint64(math.MaxUint64), types.Decimal(0), "18446744073709551615"},
		{2.0, types.Int, "2"}, {1.5, types.Int, "!not a whole number"}, {1e-300, types.Int, "!not a whole number"},
		{float64(1 << 62), types.Int, "4611686018427387904"}, {float64(1 << 63), types.Int, "!overflows"}, {math.NaN(), types.Int, "!out of range"},
		{int64(1<<53 + 1), types.Double, "!more digits"}, {3, types.Double, "3"}, {math.Copysign(0, -1), types.Double, "0"},
		{19.99, money, "19.99"}, {19.999, money, "!more than 2 digits"}, {1000, money, "!overflows DECIMAL(5,2)"},
		{shopspring.New(1500, -3), money, "1.50"}, {shopspring.New(15, 1), money, "150.00"}, {shopspring.Decimal{}, money, "0.00"},
		{shopspring.New(1, math.MaxInt32), money, "!out of range"}, {shopspring.New(15, -1), types.Double, "1.5"},
		{"é", types.Text, "é"}, {"\xff", types.Text, "!UTF-8"}, {[]byte("a"), types.Text, "a"}, {1, types.Text, "!is INT, not TEXT"},
		{" 12 ", types.Int, "12"}, {"", types.Int, "NULL"}, {"x", types.Int, "!cannot read"}, {true, types.Bool, "true"},
		{noon.In(time.FixedZone("", 3600)).Add(1999), types.Timestamp, "2026-01-02T12:00:00.000001Z"},
		{stamp(noon), types.Timestamp, "2026-01-02T12:00:00Z"}, {time.Unix(1<<58, 0), types.Timestamp, "!out of range"},
		{5, types.Timestamp, "!time.Time"}, {time.Minute, types.Interval, "1 minute"}, {time.Minute, types.Int, "!is INTERVAL"},
		{sql.NullString{}, types.Text, "NULL"}, {sql.Null[time.Duration]{V: time.Hour, Valid: true}, types.Interval, "1 hour"},
		{circle{}, types.Int, "!no SQL type"}, {map[int]chan int{}, types.Int, "!no SQL type"},
	} {
		v, err := From(c.v, c.t)
		if got := outcome(c.t, v, err); !agrees(got, c.want) {
			t.Errorf("From(%#v, %s) = %s, want %s", c.v, c.t, got, c.want)
		}
		typed := reflect.Append(reflect.Zero(reflect.SliceOf(reflect.TypeOf(c.v))), reflect.ValueOf(c.v), reflect.ValueOf(c.v))
		for _, slice := range []any{typed.Interface(), []any{c.v, c.v}} {
			column := vector.Vector{Kind: c.t.Kind}
			column.Append(types.Null())
			err := Column(slice, c.t, &column)
			length := 3
			if err != nil {
				length = 1
			}
			if got := outcome(c.t, column.At(2), err); !agrees(got, c.want) || column.Len() != length || len(column.Nulls) != length {
				t.Errorf("Column(%#v, %s) = %s in %+v, want %s", slice, c.t, got, column, c.want)
			}
		}
	}
}

func TestScan(t *testing.T) {
	for _, c := range []struct {
		v, into any
		want    string
	}{
		{7, new(int8), "7"}, {300, new(int8), "!out of range"}, {-1, new(uint), "!out of range"}, {7, new(float64), "7"},
		{uint64(math.MaxUint64), new(uint64), "18446744073709551615"}, {1.5, new(int), "!not a whole number"},
		{1e300, new(float32), "!out of range"}, {1.25, new(shopspring.Decimal), "1.25"}, {math.NaN(), new(shopspring.Decimal), "!out of range"},
		{shopspring.New(150, -2), new(string), "1.50"}, {shopspring.New(150, -2), new(float64), "1.5"}, {shopspring.New(150, -2), new(any), "1.5"},
		{noon, new(string), "2026-01-02T12:00:00Z"}, {noon, new(int64), "!is TIMESTAMP"}, {noon, new(any), "2026-01-02 12:00:00 +0000 UTC"},
		{time.Hour, new(time.Duration), "1h0m0s"}, {time.Hour, new(sql.Null[time.Duration]), "{1h0m0s true}"},
		{"100000 weeks", new(time.Duration), "!out of range"}, {"12", new(level), "12"}, {"", new(int), "!empty text"},
		{nil, new(string), "!cannot scan NULL"}, {nil, new(new(1)), "<nil>"}, {nil, new(sql.NullInt64), "{0 false}"},
		{time.Hour, new(*time.Duration), "1h0m0s"}, {1, 1, "!points nowhere"}, {1, (*int)(nil), "!points nowhere"}, {1, new([]int), "!cannot scan INT"},
	} {
		own, v, _ := Constant(c.v)
		var got string
		if err := Scan(c.into, own, v); err != nil {
			got = "!" + err.Error()
		} else {
			got = fmt.Sprint(reflect.ValueOf(c.into).Elem().Interface())
		}
		if !agrees(got, c.want) {
			t.Errorf("Scan(%T, %v) = %s, want %s", c.into, c.v, got, c.want)
		}
	}
}

type Place struct {
	City string
	Name string // hidden by the shallower one
	*Place
}

type visit struct {
	Secret string `sql:"-"`
	UserID int
	*Place
	Name  *string
	Stamp time.Time `sql:"ts"`
}

func TestStructsGoThereAndBack(t *testing.T) {
	columns := []types.Column{{Name: "ts", Type: types.Timestamp}, {Name: "user_id", Type: types.Int}, {Name: "name", Type: types.Text}, {Name: "city", Type: types.Text}}
	bound, err := Bind(reflect.TypeFor[visit](), columns)
	if err != nil {
		t.Fatal(err)
	}
	rows := []visit{{UserID: 1, Place: &Place{City: "Oslo"}, Name: new("a"), Stamp: noon}, {UserID: 2, Place: &Place{City: "Rome"}}}
	into := vector.NewBatch([]types.Kind{types.KindTimestamp, types.KindInt, types.KindText, types.KindText}).Columns
	for _, slice := range []any{rows, []*visit{&rows[0], &rows[1], {}}} {
		if err := bound.Append(reflect.ValueOf(slice), into); err != nil {
			t.Fatal(err)
		}
	}
	for i := range 4 {
		var got visit
		if err := bound.Scan(reflect.ValueOf(&got).Elem(), into, i); err != nil || !reflect.DeepEqual(got, rows[i%2]) {
			t.Errorf("row %d is %+v, %v", i, got, err)
		}
	}
	if !into[3].At(4).Null {
		t.Error("a field behind a nil pointer is not NULL")
	}
	for want, slice := range map[string]any{
		"index 1, column name": []visit{{}, {Name: new("\xff")}},
		"nil pointer":          []*visit{{}, nil},
	} {
		if err := bound.Append(reflect.ValueOf(slice), into); !strings.Contains(fmt.Sprint(err), want) || into[0].Len() != 5 || into[2].Len() != 5 {
			t.Errorf("got %v and %d rows, want %s", err, into[0].Len(), want)
		}
	}
	for name, want := range map[string]string{"secret": "no field for the column secret", "userid": "both match"} {
		if _, err := Bind(reflect.TypeFor[visit](), append(columns, types.Column{Name: name})); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestCommonValuesDoNotAllocate(t *testing.T) {
	values := []any{1000, 2.5, "text", noon, int32(1000), time.Hour}
	columns := []types.Type{types.Int, types.Double, types.Text, types.Timestamp, types.Int, types.Interval}
	if n := testing.AllocsPerRun(10, func() {
		for i, v := range values {
			if _, err := From(v, columns[i]); err != nil {
				t.Fatal(err)
			}
		}
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
}
