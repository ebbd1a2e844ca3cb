package sqldriver_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/streamsql/streamsql"
	"github.com/streamsql/streamsql/sqldriver"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func Example() {
	folder, err := os.MkdirTemp("", "shop")
	check(err)
	defer os.RemoveAll(folder)

	db, err := sql.Open("streamsql", folder)
	check(err)
	defer db.Close()

	_, err = db.Exec(`
		CREATE STREAM IF NOT EXISTS sale (item TEXT, price INT);
		CREATE MATERIALIZED VIEW IF NOT EXISTS takings AS
			SELECT item, sum(price) AS total FROM sale GROUP BY item`)
	check(err)
	_, err = db.Exec("INSERT INTO sale VALUES ($1, $2), ($1, $3)", "lamp", 20, 25)
	check(err)

	var total int
	check(db.QueryRow("SELECT total FROM takings WHERE item = $1", "lamp").Scan(&total))
	fmt.Println(total) // 45

	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	changes, err := db.QueryContext(ctx, "SUBSCRIBE takings")
	check(err)
	defer changes.Close()
	_, err = db.Exec("INSERT INTO sale VALUES ('desk', 150)")
	check(err)
	for changes.Next() {
		var op, item string
		check(changes.Scan(&op, &item, &total))
		fmt.Println(op, item, total) // + lamp 45, and then + desk 150
		if item == "desk" {
			break
		}
	}
	check(changes.Err())
	// Output:
	// 45
	// + lamp 45
	// + desk 150
}

func ExampleConnector() {
	engine, err := streamsql.Open(streamsql.Options{LiveInserts: true})
	check(err)
	defer engine.Close()
	db := sql.OpenDB(sqldriver.Connector{Engine: engine})
	defer db.Close()

	_, err = db.Exec("CREATE STREAM tick (at INT) ORDER BY at LATENESS 1 RETAIN 100")
	check(err)
	_, err = db.Exec("INSERT INTO tick VALUES (5), (2), (6)")
	if rejected, ok := errors.AsType[*sqldriver.RejectedError](err); ok {
		fmt.Println(rejected.Rejected) // 1
	}
	// Output: 1
}
