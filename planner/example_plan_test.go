package planner_test

import (
	"fmt"
	"log"

	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/parser"
	"github.com/streamsql/streamsql/planner"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// A plan knows each query's columns, and whether its state is bounded.
func ExampleQuery() {
	statements, err := parser.Parse(parser.Script{Name: "bids.sql", Text: `
		CREATE STREAM bid (at INT, item TEXT, price INT) ORDER BY at;
		SELECT item, avg(price) AS mean FROM bid [TUMBLE 60] GROUP BY item;
		SELECT DISTINCT item FROM bid`}, parser.Limits{})
	check(err)
	plan, err := planner.Build(catalog.New(), statements, planner.Options{})
	check(err)
	for _, query := range plan.Queries() {
		for _, column := range query.Columns() {
			fmt.Print(column.Name, " ", column.Type, ", ")
		}
		fmt.Println("bounded:", query.Bounded())
	}
	// Output:
	// item TEXT, mean DOUBLE, bounded: true
	// item TEXT, bounded: false
}

// A query's operators form a tree, with its inputs as the leaves.
func ExampleNode() {
	statements, err := parser.Parse(parser.Script{Name: "bids.sql", Text: `
		CREATE STREAM bid (at INT, item TEXT, price INT) ORDER BY at;
		SELECT ISTREAM(item, max(price)) FROM bid [RANGE 60] GROUP BY item`}, parser.Limits{})
	check(err)
	plan, err := planner.Build(catalog.New(), statements, planner.Options{})
	check(err)

	var walk func(node planner.Node, indent string)
	walk = func(node planner.Node, indent string) {
		fmt.Println(indent + node.Kind())
		for _, input := range node.Inputs() {
			walk(input, indent+"  ")
		}
	}
	walk(plan.Queries()[0].Root(), "")
	// Output:
	// ISTREAM
	//   Aggregate
	//     Window
	//       Scan
}

// A catalog keeps what each script declares, for the next.
func ExampleBuild_catalog() {
	names := catalog.New()
	for _, text := range []string{
		"CREATE STREAM bid (at INT, item TEXT, price INT) ORDER BY at",
		"CREATE VIEW best AS SELECT max(price) AS price FROM bid [RANGE 60]",
	} {
		statements, err := parser.Parse(parser.Script{Name: "schema.sql", Text: text}, parser.Limits{})
		check(err)
		_, err = planner.Build(names, statements, planner.Options{})
		check(err)
	}
	for _, entry := range names.Entries() {
		fmt.Println(entry.Kind, entry.Name, len(entry.Columns))
	}
	// Output:
	// stream bid 3
	// view best 1
}
