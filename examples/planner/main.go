// Planner vets queries as a service might before it accepts them from its users. With the parser, the
// catalog and the planner alone, it finds each query's columns and inputs, and refuses one that is wrong or
// whose state would grow for ever. It runs nothing and reads no data.
package main

import (
	"errors"
	"fmt"
	"log"

	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/parser"
	"github.com/streamsql/streamsql/planner"
)

const schema = `CREATE STREAM bid (at TIMESTAMP, item INT, price DECIMAL(10,2)) ORDER BY at`

func main() {
	names := catalog.New()
	if _, err := plan(names, schema); err != nil {
		log.Fatal(err)
	}
	for _, sql := range []string{
		"SELECT item, max(price) AS best FROM bid [TUMBLE 1 MINUTE] GROUP BY item",
		"SELECT item, count(*) AS bids FROM bid GROUP BY item",
		"SELECT prize FROM bid",
	} {
		fmt.Println(sql)
		if err := vet(*names, sql); err != nil {
			fmt.Println("  refused:", err)
		}
	}
}

func plan(names *catalog.Catalog, sql string) (*planner.Plan, error) {
	statements, err := parser.Parse(parser.Script{Name: "query", Text: sql}, parser.Limits{})
	if err != nil {
		return nil, err
	}
	return planner.Build(names, statements, planner.Options{})
}

// vet takes a copy of the catalog, so that what one user declares is not there for the next.
func vet(names catalog.Catalog, sql string) error {
	checked, err := plan(&names, sql)
	if fault, ok := errors.AsType[*parser.Error](err); ok {
		return fmt.Errorf("at column %d, %s; %s", fault.Column, fault.Cause, fault.Hint)
	} else if err != nil {
		return err
	}
	for _, query := range checked.Queries() {
		if err := inspect(query.Root()); err != nil {
			return err
		}
		for _, column := range query.Columns() {
			fmt.Println("  gives", column.Name, column.Type)
		}
	}
	return nil
}

// inspect walks the plan from an operator down to the streams that it reads.
func inspect(node planner.Node) error {
	if kept, bounded := node.State(); !bounded {
		return fmt.Errorf("%s would keep %s, without bound", node.Kind(), kept)
	}
	if node.Kind() == "Scan" && len(node.Columns()) > 0 {
		fmt.Println("  needs", node)
	}
	for _, input := range node.Inputs() {
		if err := inspect(input); err != nil {
			return err
		}
	}
	return nil
}
