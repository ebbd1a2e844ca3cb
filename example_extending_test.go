package streamsql_test

import (
	"context"
	"fmt"
	"log"
	"net/netip"
	"os"
	"strconv"
	"testing/fstest"

	"github.com/streamsql/streamsql"
)

func ExampleScalar() {
	isPrivate := streamsql.Scalar("is_private", func(text string) (bool, error) {
		address, err := netip.ParseAddr(text)
		return address.IsPrivate(), err
	})
	options := streamsql.Options{Functions: []streamsql.Function{isPrivate}, Stdout: os.Stdout}
	_, err := streamsql.Run(context.Background(), options, streamsql.Text("logins.sql", `
		CREATE STREAM logins (name TEXT, address TEXT);
		SELECT name FROM logins WHERE NOT is_private(address);
		INSERT INTO logins VALUES ('ann', '10.0.0.7'), ('bob', '203.0.113.9');`))
	if err != nil {
		log.Fatal(err)
	}
	// Output:
	// name
	// bob
}

type trade struct{ Price, Size float64 }

type vwap struct{ paid, size float64 }

func (v *vwap) Add(t trade)              { v.paid, v.size = v.paid+t.Price*t.Size, v.size+t.Size }
func (v *vwap) Result() (float64, error) { return v.paid / v.size, nil }

func ExampleAggregate() {
	options := streamsql.Options{
		Functions: []streamsql.Function{streamsql.Aggregate("vwap", func() *vwap { return &vwap{} })},
		Stdout:    os.Stdout,
	}
	_, err := streamsql.Run(context.Background(), options, streamsql.Text("trades.sql", `
		CREATE STREAM trades (price DOUBLE, size INT);
		SELECT vwap(price, size) OVER (ROWS 1 PRECEDING) AS recent FROM trades;
		INSERT INTO trades VALUES (10, 1), (20, 3), (40, 1);`))
	if err != nil {
		log.Fatal(err)
	}
	// Output:
	// recent
	// 10
	// 17.5
	// 25
}

type counter struct{ last int }

func (c counter) Read(_ context.Context, emit func(...any) error) (err error) {
	for n := 1; n <= c.last && err == nil; n++ {
		err = emit(n)
	}
	return err
}

func (counter) Close() error { return nil }

type printer struct{}

func (printer) Write(row streamsql.Row) error {
	_, err := fmt.Println(row.Values()...)
	return err
}

func (printer) Flush() error { return nil }
func (printer) Close() error { return nil }

func ExampleNewConnector() {
	demo := streamsql.NewConnector(streamsql.Scheme{
		Name: "demo",
		OpenSource: func(_ context.Context, e streamsql.Endpoint) (streamsql.Source, error) {
			last, err := strconv.Atoi(e.Options["last"])
			return counter{last}, err
		},
		OpenSink: func(context.Context, streamsql.Endpoint) (streamsql.Sink, error) {
			return printer{}, nil
		},
	})
	options := streamsql.Options{Connectors: []streamsql.Connector{demo}}
	_, err := streamsql.Run(context.Background(), options, streamsql.Text("squares.sql", `
		CREATE STREAM numbers (n INT) SOURCE 'demo:count' WITH (last = 3);
		CREATE STREAM squares (n INT, square INT) TARGET 'demo:print';
		INSERT INTO squares SELECT n, n * n FROM numbers;`))
	if err != nil {
		log.Fatal(err)
	}
	// Output:
	// 1 1
	// 2 4
	// 3 9
}

func ExampleOptions_fs() {
	files := fstest.MapFS{
		"report.sql":     {Data: []byte("CREATE TABLE sales SOURCE 'sales/*.csv'; SELECT sum(amount) AS total FROM sales;")},
		"sales/may.csv":  {Data: []byte("amount\n3\n4\n")},
		"sales/june.csv": {Data: []byte("amount\n5\n")},
	}
	options := streamsql.Options{FS: files, Stdout: os.Stdout}
	if _, err := streamsql.Run(context.Background(), options, streamsql.File("report.sql")); err != nil {
		log.Fatal(err)
	}
	// Output:
	// total
	// 12
}
