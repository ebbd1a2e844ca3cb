package govalue

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"github.com/streamsql/streamsql/internal/data/types"
)

type basketLine struct {
	SKU   string `sql:"sku"`
	Count *int
	Sizes []float64
}

type endless struct{ Next *endless }

func TestSlicesStructsAndMapsGoThereAndBack(t *testing.T) {
	for _, test := range []struct {
		value         any
		sqlType, text string
	}{
		{[]int{2, 1}, "ARRAY<INT>", "[2,1]"},
		{[][]*string{{new("a"), nil}, nil, {}}, "ARRAY<ARRAY<TEXT>>", `[["a",null],null,[]]`},
		{map[int]bool{10: true, 2: false}, "MAP<INT, BOOLEAN>", `{"2":false,"10":true}`},
		{[]basketLine{{"tea", nil, []float64{0.5}}}, "ARRAY<ROW(sku TEXT, Count INT, Sizes ARRAY<DOUBLE>)>", `[{"sku":"tea","Count":null,"Sizes":[0.5]}]`},
		{map[string]json.RawMessage{"a": json.RawMessage(`{"b":[1]}`)}, "MAP<TEXT, JSON>", `{"a":{"b":[1]}}`},
	} {
		sqlType, v, err := Constant(test.value)
		if err != nil || sqlType.String() != test.sqlType || text(sqlType, v) != test.text {
			t.Fatalf("%#v is %s %q, %v", test.value, sqlType, v.S, err)
		}
		back := reflect.New(reflect.TypeOf(test.value))
		if err := Scan(back.Interface(), sqlType, v); err != nil || !reflect.DeepEqual(back.Elem().Interface(), test.value) {
			t.Errorf("%s scans as %#v, %v", test.text, back.Elem(), err)
		}
		if again, err := From(To(sqlType, v), sqlType); err != nil || again != v {
			t.Errorf("%#v gives %q, %v", To(sqlType, v), again.S, err)
		}
	}
}

func TestJSONGoesByEncodingJSON(t *testing.T) {
	type point struct {
		X int `json:"x"`
	}
	v, err := From([]any{point{1}, "a"}, types.JSON)
	if err != nil || text(types.JSON, v) != `[{"x":1},"a"]` {
		t.Fatalf("got %q, %v", v.S, err)
	}
	var back [1]point
	if err := Scan(&back, types.JSON, v); err != nil || back[0].X != 1 {
		t.Errorf("got %v, %v", back, err)
	}
	if v, err = From([]any{"a", 1, nil}, types.Array(types.JSON)); err != nil || text(types.Array(types.JSON), v) != `["a",1,null]` {
		t.Errorf("got %q, %v", v.S, err)
	}
}

func TestNestedValuesThatDoNotFit(t *testing.T) {
	ints, row := types.Array(types.Int), types.Row(types.Column{Name: "a", Type: types.Int})
	withNull, _ := From([]any{300, nil}, ints)
	from := func(v any, t types.Type) error { _, err := From(v, t); return err }
	_, _, endlessErr := Constant(endless{})
	for want, err := range map[string]error{
		"not a whole number":        from([]float64{1.5}, ints),
		"is not ARRAY<INT>":         from(map[string]int{}, ints),
		"for the key 'b'":           from(map[string]int{"b": 1}, row),
		"no field for the column a": from(basketLine{}, row),
		"NULL or equal":             from(map[string]int{"1": 1, "01": 2}, types.Map(types.Int, types.Int)),
		"cannot scan NULL":          Scan(new([]int), ints, withNull),
		"out of range":              Scan(new([]*int8), ints, withNull),
		"has no SQL type":           endlessErr,
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %s, got %v", want, err)
		}
	}
}
