package streamsql_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"strings"
	"sync/atomic"
	"testing/fstest"
	"time"

	"github.com/streamsql/streamsql"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// shop returns an engine with one stream, and that stream.
func shop(ctx context.Context) (*streamsql.Engine, *streamsql.Stream) {
	engine, err := streamsql.Open(streamsql.Options{})
	check(err)
	check(engine.Exec(ctx, "CREATE STREAM sale (at INT, item TEXT, price INT) ORDER BY at"))
	sales, err := engine.Stream(ctx, "sale")
	check(err)
	return engine, sales
}

// The engine is opened twice, and has both sales.
func ExampleOpen_state() {
	ctx := context.Background()
	folder, err := os.MkdirTemp("", "shop")
	check(err)
	defer os.RemoveAll(folder)
	sell := func() {
		engine, err := streamsql.Open(streamsql.Options{State: folder})
		check(err)
		defer engine.Close()
		check(engine.Apply(ctx, streamsql.Text("schema", `
			CREATE STREAM sale (item TEXT, price INT);
			CREATE MATERIALIZED VIEW totals AS SELECT item, sum(price) AS total FROM sale GROUP BY item`)))
		check(engine.Exec(ctx, "INSERT INTO sale VALUES ($1, $2)", "lamp", 20))
		query, err := engine.Query(ctx, "SELECT total FROM totals WHERE item = $1", "lamp")
		check(err)
		for row := range query.Ready() {
			fmt.Println(row.Values()...)
		}
	}
	sell()
	sell()
	// Output:
	// 20
	// 40
}

func ExampleSession() {
	ctx := context.Background()
	engine, _ := shop(ctx)
	defer engine.Close()

	session := engine.Session()
	defer session.Close()
	_, err := session.Run(ctx, "BEGIN; INSERT INTO sale VALUES (1, 'lamp', 20)")
	check(err)
	_, err = session.Load(ctx, streamsql.Load{Into: "sale"}, strings.NewReader("at,item,price\n2,desk,150\n"))
	check(err)
	result, err := session.Run(ctx, "COMMIT")
	check(err)
	fmt.Println(result.Kind, result.Rows)
	// Output: COMMIT 2
}

// One goroutine inserts rows, while another reads the results as they come.
func ExampleEngine() {
	ctx := context.Background()
	engine, err := streamsql.Open(streamsql.Options{})
	check(err)
	defer engine.Close()

	check(engine.Exec(ctx, "CREATE STREAM sale (at INT, item TEXT, price INT) ORDER BY at"))
	sales, err := engine.Stream(ctx, "sale")
	check(err)
	query, err := engine.Query(ctx, "SELECT window_end, sum(price) FROM sale [TUMBLE 60]")
	check(err)

	go func() {
		defer sales.Close()
		check(sales.Insert(ctx, 5, "lamp", 20))
		check(sales.Insert(ctx, 40, "desk", 150))
		check(sales.Insert(ctx, 70, "lamp", 22))
	}()
	for row, err := range query.Rows() {
		check(err)
		var end, takings int
		check(row.Scan(&end, &takings))
		fmt.Println(end, takings)
	}
	// Output:
	// 60 170
	// 120 22
}

// A parameter can stand for a value, a count, a duration or a URI. It is never read as SQL.
func ExampleEngine_Query() {
	ctx := context.Background()
	engine, sales := shop(ctx)
	defer engine.Close()

	query, err := engine.Query(ctx, "SELECT count(*) FROM sale [TUMBLE $1] WHERE item = $2", time.Minute, "o'clock")
	check(err)

	check(sales.Insert(ctx, 5, "o'clock", 20))
	check(sales.Insert(ctx, 6, "lamp", 20))
	check(sales.Close())
	for count, err := range streamsql.Structs[int](query) {
		fmt.Println(count, err)
	}
	// Output: 1 <nil>
}

func ExampleEngine_Prepare() {
	ctx := context.Background()
	engine, sales := shop(ctx)
	defer engine.Close()

	costly, err := engine.Prepare(ctx, "SELECT item FROM sale WHERE price > $1")
	check(err)
	fmt.Println(costly.Plan().Parameters()[0].Type)
	query, err := costly.Query(ctx, 20)
	check(err)

	check(sales.Insert(ctx, 5, "lamp", 20))
	check(sales.Insert(ctx, 6, "desk", 90))
	check(sales.Close())
	for item, err := range streamsql.Structs[string](query) {
		fmt.Println(item, err)
	}
	// Output:
	// INT
	// desk <nil>
}

// Sync and Ready let one goroutine both feed a query and read it.
func ExampleEngine_Sync() {
	ctx := context.Background()
	engine, sales := shop(ctx)
	defer engine.Close()
	query, err := engine.Query(ctx, "SELECT sum(price) FROM sale [TUMBLE 60]")
	check(err)

	check(sales.InsertColumns(ctx, []int64{5, 40}, []string{"lamp", "desk"}, []int64{20, 150}))
	check(engine.Sync(ctx))
	fmt.Println("a result is due at", query.Status().Due)

	check(sales.Advance(ctx, 60))
	check(engine.Sync(ctx))
	for row := range query.Ready() {
		fmt.Println(row.Instant(), row.Values())
	}
	// Output:
	// a result is due at 60
	// 60 [170]
}

// A table can be changed while a query looks rows up in it.
func ExampleEngine_Exec() {
	ctx := context.Background()
	engine, sales := shop(ctx)
	defer engine.Close()

	check(engine.Exec(ctx, "CREATE TABLE watched (item TEXT)"))
	query, err := engine.Query(ctx, "SELECT at, item FROM sale JOIN watched USING (item)")
	check(err)
	check(sales.Insert(ctx, 1, "lamp", 20))
	check(engine.Exec(ctx, "INSERT INTO watched VALUES ($1)", "lamp"))
	check(sales.Insert(ctx, 2, "lamp", 25))

	check(sales.Close())
	check(query.Each(func(row streamsql.Row) error {
		_, err := fmt.Println(row.Values())
		return err
	}))
	// Output: [2 lamp]
}

func ExampleStructs() {
	ctx := context.Background()
	engine, sales := shop(ctx)
	defer engine.Close()

	type sale struct {
		At    int
		Item  string
		Cents int `sql:"price"`
	}
	type change struct {
		Item     string
		OldPrice *int // nil for NULL
	}
	query, err := engine.Query(ctx, "SELECT item, lag(price) OVER (PARTITION BY item) AS old_price FROM sale")
	check(err)
	check(sales.InsertStructs(ctx, []sale{{1, "lamp", 20}, {2, "lamp", 25}}))
	check(sales.Close())
	for c, err := range streamsql.Structs[change](query) {
		check(err)
		if c.OldPrice != nil {
			fmt.Println(c.Item, "was", *c.OldPrice)
		}
	}
	// Output: lamp was 20
}

// A query that gives a relation reports each row that enters it or leaves it.
func ExampleQuery_Changes() {
	ctx := context.Background()
	engine, sales := shop(ctx)
	defer engine.Close()
	query, err := engine.Query(ctx, "SELECT item, price FROM sale ORDER BY price DESC LIMIT 1")
	check(err)
	check(sales.Insert(ctx, 1, "lamp", 20))
	check(sales.Insert(ctx, 2, "desk", 150))
	check(sales.Close())

	fmt.Println(query.Changes(), query.Columns()[0].Name)
	for row, err := range query.Rows() {
		check(err)
		fmt.Println(row.Instant(), row.Values())
	}
	// Output:
	// true _op
	// 1 [+ lamp 20]
	// 2 [- lamp 20]
	// 2 [+ desk 150]
}

func ExampleRowError() {
	ctx := context.Background()
	engine, sales := shop(ctx)
	defer engine.Close()

	_, err := engine.Query(ctx, "SELECT prize FROM sale")
	if fault, ok := errors.AsType[*streamsql.Error](err); ok {
		fmt.Printf("line %d, column %d: %s; %s\n", fault.Line, fault.Column, fault.Cause, fault.Hint)
	}
	err = sales.InsertColumns(ctx, []int{9, 8}, []string{"lamp", "desk"}, []int{20, 150})
	if bad, ok := errors.AsType[*streamsql.RowError](err); ok && bad.Late {
		fmt.Println("row", bad.Line, "is late")
	}
	// Output:
	// line 1, column 8: unknown column prize; did you mean price?
	// row 2 is late
}

// An engine reads no file unless it is given some.
func ExampleOptions_files() {
	ctx := context.Background()
	files := fstest.MapFS{"sales.csv": {Data: []byte("item,price\nlamp,20\ndesk,150\n")}}

	engine, err := streamsql.Open(streamsql.Options{FS: files})
	check(err)
	defer engine.Close()
	query, err := engine.Query(ctx, "SELECT item FROM 'sales.csv' WHERE price > 100")
	check(err)

	for item, err := range streamsql.Structs[string](query) {
		fmt.Println(item, err)
	}
	// Output: desk <nil>
}

// A test can move the clock itself, instead of waiting for it.
func ExampleOptions_clock() {
	ctx := context.Background()
	var seconds atomic.Int64
	engine, err := streamsql.Open(streamsql.Options{Now: func() time.Time { return time.Unix(seconds.Load(), 0) }})
	check(err)
	defer engine.Close()
	query, err := engine.Query(ctx, `
		CREATE STREAM click (page TEXT) ORDER BY INTERNAL;
		INSERT INTO click VALUES ('home'), ('cart');
		SELECT window_end, count(*) FROM click [TUMBLE 1 HOUR]`)
	check(err)

	seconds.Add(3600)
	check(engine.Sync(ctx))
	for row := range query.Ready() {
		fmt.Println(row.Values())
	}
	// Output: [1970-01-01 01:00:00 +0000 UTC 2]
}

func ExampleRejectedRow() {
	ctx := context.Background()
	options := streamsql.Options{OnReject: func(rows []streamsql.RejectedRow) error {
		for _, row := range rows {
			fmt.Println(row.Reason, "in", row.Raw)
		}
		return nil
	}}
	engine, err := streamsql.Open(options)
	check(err)
	defer engine.Close()
	check(engine.Exec(ctx, "CREATE STREAM sale (item TEXT, price INT); CREATE STREAM share AS SELECT 100 / price AS n FROM sale"))
	check(engine.Exec(ctx, "INSERT INTO sale VALUES ('lamp', 20), ('leaflet', 0)"))
	check(engine.Sync(ctx))
	// Output:
	// division by zero; where price = 0 in {"item":"leaflet","price":0}
}
