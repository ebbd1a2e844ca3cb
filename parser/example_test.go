package parser_test

import (
	"fmt"

	"github.com/streamsql/streamsql/parser"
)

func ExampleParse() {
	script := parser.Script{Name: "bids.sql", Text: "STREAM bid (price INT);\nSELECT max(price) FROM bid [ROWS 10];"}
	statements, _ := parser.Parse(script, parser.Limits{})
	for _, statement := range statements {
		_, line, _ := statement.Location()
		fmt.Println(line, statement.Text())
	}

	script.Text = "SELECT * FORM bid"
	_, err := parser.Parse(script, parser.Limits{})
	fmt.Println(err)
	// Output:
	// 1 STREAM bid (price INT)
	// 2 SELECT max(price) FROM bid [ROWS 10]
	// bids.sql:1:10: expected ';', found 'FORM'
	//   SELECT * FORM bid
	//            ^
	// hint: did you mean FROM?
}

// A shell asks for more lines until the text is complete.
func ExampleComplete() {
	text := ""
	for _, line := range []string{"AGGREGATE echo (x TEXT) : TEXT {", "INSERT INTO RETURN VALUES (x || '};');", "}"} {
		text += line + "\n"
		fmt.Println(parser.Complete(text))
	}
	// Output:
	// false
	// false
	// true
}
