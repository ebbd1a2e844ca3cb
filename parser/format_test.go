package parser

import (
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/streamsql/streamsql/internal/sql/ast"
)

func tokensOf(text string) (all []string) {
	for t := scan(text, 0); t.kind != endToken; t = scan(text, t.end()) {
		if t.kind == wordToken {
			t.text = t.key
		}
		all = append(all, t.text)
	}
	return all
}

// treeOf leaves out the text of a selected item that has a name.
func treeOf(t *testing.T, text string) string {
	statements := mustParse(t, text)
	walk(reflect.ValueOf(statements), func(n ast.Node) {
		if block, ok := n.(*ast.Select); ok {
			for i, item := range block.Items {
				if item.Alias.Text != "" || item.Aliases != nil {
					block.Items[i].Text = ""
				}
			}
		}
	})
	return dumpAll(statements)
}

func checkFormat(t *testing.T, text string) {
	formatted, err := Format(Script{Text: text}, Limits{})
	if err != nil {
		return
	}
	again, err := Format(Script{Text: formatted}, Limits{})
	if err != nil || again != formatted || !slices.Equal(tokensOf(strings.TrimPrefix(text, "\ufeff")), tokensOf(formatted)) {
		t.Fatalf("%s\ngives\n%s\nand then %v\n%s", text, formatted, err, again)
	}
	if before, after := treeOf(t, text), treeOf(t, formatted); before != after {
		t.Errorf("%s\ngives\n%s\nwhich is\n%s\nand not\n%s", text, formatted, after, before)
	}
	if marks := regexp.MustCompile(`--|/\*`); len(marks.FindAllString(text, -1)) != len(marks.FindAllString(formatted, -1)) {
		t.Errorf("%s\nloses a comment in\n%s", text, formatted)
	}
}

func FuzzFormat(f *testing.F) {
	paths, _ := filepath.Glob("../testdata/nexmark/*/*.sql")
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(string(text))
	}
	for _, script := range validScripts(f) {
		f.Add(script)
	}
	f.Fuzz(checkFormat)
}

func TestFormat(t *testing.T) {
	got, err := Format(Script{Text: `-- Sales.
create stream sale(ts int,item text , price int) order by ts;   /* in cents */


aggregate twice(x int):int{initialize:{insert into return values(x);} iterate:{insert into return values(x);insert into return values(x);}};
select item,sum(price)*2,case when sum(price)>100 then 'a great deal' else 'not so much' end as size from sale [tumble 10] -- each
where price between 1 and 1000 and item in (select name from the_catalogue_of_items where is_on_sale and not is_hidden and department_number = 12345678901234) group by item`}, Limits{})
	if want := `-- Sales.
CREATE STREAM sale(ts INT, item TEXT, price INT) ORDER BY ts; /* in cents */

AGGREGATE twice(x INT):INT {
  INITIALIZE: { INSERT INTO return VALUES(x); }
  ITERATE: {
    INSERT INTO return VALUES(x);
    INSERT INTO return VALUES(x);
  }
};
SELECT item, sum(price)*2,
  CASE WHEN sum(price)>100 THEN 'a great deal' ELSE 'not so much' END AS size
FROM sale [TUMBLE 10] -- each
WHERE price BETWEEN 1 AND 1000
  AND item IN (
    SELECT name
    FROM the_catalogue_of_items
    WHERE is_on_sale AND NOT is_hidden AND department_number = 12345678901234
  )
GROUP BY item
`; got != want || err != nil {
		t.Errorf("got %v and\n%s", err, got)
	}
}
