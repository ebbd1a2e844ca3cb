package reference

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/streamsql/streamsql"
)

// bodyWriter makes statements on the tables a and b, which have many rows, and one, which has one.
// All have the columns k, v and w, and the parameters are pk, pv and pw.
type bodyWriter struct {
	dice
	aliases int
}

// fill replaces each {name} in one of the templates by a random piece of that sort. In a template,
// @ is the alias of the current table and ^ that of the enclosing one.
func (w *bodyWriter) fill(own, outer string, depth int, templates ...string) string {
	var sql strings.Builder
	rest := strings.NewReplacer("@", own, "^", outer).Replace(pick(w.dice, templates...))
	for {
		before, after, found := strings.Cut(rest, "{")
		if sql.WriteString(before); !found {
			return sql.String()
		}
		name, after, _ := strings.Cut(after, "}")
		sql.WriteString(w.piece(name, own, outer, depth))
		rest = after
	}
}

func (w *bodyWriter) piece(name, own, outer string, depth int) string {
	here := func(templates ...string) string { return w.fill(own, outer, depth, templates...) }
	inner := func(templates ...string) string {
		w.aliases++
		return w.fill(fmt.Sprint("r", w.aliases, "."), own, depth+1, templates...)
	}
	nests := depth < 2 && w.chance(25)
	switch name {
	case "table":
		return here("a", "a", "b", "b", "one") + " " + strings.TrimSuffix(own, ".")
	case "op":
		return here("<", "<=", ">", ">=")
	case "int":
		if nests {
			return "(" + inner("SELECT {total} FROM {table}{where}", "SELECT @v FROM {table}{where}{order} LIMIT 1", "SELECT @v FROM one "+fmt.Sprint("r", w.aliases+1)) + ")"
		}
		if outer != "p" && w.chance(40) {
			return here("^k", "^v")
		}
		return here("pk", "pv", "pv", "pv - 3", "pk + 1", fmt.Sprint(w.IntN(12)), "SQLCODE")
	case "text":
		return here("pw", "pw", "^w", "'ab'", "''")
	case "total":
		return here("count(*)", "count(@v)", "sum(@v)", "min(@v)", "max(@v)", "max(@k)", "count(DISTINCT @w)",
			"sum(@v + @k)", "length(min(@w))", "first_value(@v)", "count(*) FILTER (WHERE @k = pk)")
	case "test":
		if nests {
			negation := here("", "NOT ")
			return here(negation+"EXISTS ("+inner("SELECT 1 FROM {table}{where}")+")",
				"@v "+here(negation+"IN", "{op} ALL", "{op} ANY")+" ("+inner("SELECT @v FROM {table}{where}")+")")
		}
		return here("@k = {int}", "@k = pk", "{int} = @v", "@w = {text}", "@v {op} {int}", "{int} {op} @v", "@w {op} {text}", "@k {op} {int}",
			"@v BETWEEN {int} AND {int}", "pk {op} 1", "@v IS NULL", "@k IN (pk, 2)", "(@k = pk OR @v <> pv)", "@v {op} 4.5")
	case "where":
		return here("", " WHERE {test}", " WHERE {test}", " WHERE {test} AND {test}", " WHERE {test} AND {test} AND {test}")
	case "order":
		return here(" ORDER BY @v", " ORDER BY @v DESC", " ORDER BY @w, @v DESC", " ORDER BY @k DESC, @w", "")
	case "rows":
		return inner("SELECT @k, @v, @w FROM {table}{where}{order} LIMIT 2", "SELECT {total}, {total}, max(@w) FROM {table}{where}")
	case "report":
		return inner("SELECT @k, @v, @w FROM {table}{where}{order}", "SELECT @k, {int}, @w FROM {table}{where}{order} LIMIT 3",
			"SELECT @k, {total}, min(@w) FROM {table}{where} GROUP BY @k", "SELECT DISTINCT @k, 0, @w FROM {table}{where}",
			"SELECT j.k, @v, j.w FROM {table} {join} b j ON j.k = @k AND j.v {op} @v{where} LIMIT 9",
			"SELECT j.k, j.n, @w FROM {table}, (SELECT k, count(*) n FROM a GROUP BY k) j WHERE j.k = @k AND {test}")
	case "join":
		return here("JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN")
	}
	panic("no piece is named " + name)
}

func (w *bodyWriter) statement() string {
	table := pick(w.dice, "a", "b")
	switch n := w.IntN(100); {
	case n < 15:
		return w.fill("p", "p", 0, "INSERT INTO "+table+" VALUES (pk, ({int}) % 23, pw)", "INSERT INTO "+table+" {rows}")
	case n < 25:
		return w.fill("one.", "p", 0, "UPDATE one SET v = (@v + {int}) % 23, w = pw{where}", "UPDATE one SET k = pk, v = pv")
	case n < 45:
		return w.fill(table+".", "p", 0, "UPDATE "+table+" SET "+pick(w.dice, "v = (@v + {int}) % 23", "k = pk", "w = pw, v = pv", "k = @v % 3, v = @k")+"{where}")
	case n < 60:
		return w.fill(table+".", "p", 0, "DELETE FROM "+table+" WHERE {test} AND "+pick(w.dice, "{test}", "@v = pv", "@k = pk"))
	}
	return w.fill("p", "p", 0, "INSERT INTO RETURN {report}", "INSERT INTO RETURN {rows}", "INSERT INTO RETURN VALUES ({int}, {int}, pw)")
}

// block returns statements among which one fails when the parameter ok is 0.
func (w *bodyWriter) block(count int, first ...string) string {
	statements := slices.Concat(first, each(make([]string, count), func(string) string { return w.statement() }))
	failing := pick(w.dice, "INSERT INTO b VALUES (pk, pv, pw), (1 / ok, pk, pw)", "INSERT INTO a VALUES (pk, pv / ok, pw)")
	return strings.Join(slices.Insert(statements, w.IntN(len(statements)+1), failing), ";\n    ")
}

// newBody returns a script, and the same without the rows that make its aggregate fail.
func newBody(d dice) (all, sound trial) {
	w := &bodyWriter{dice: d}
	storage := func() string { return pick(d, "", "", " BTREE(v)", " BTREE(w, k)", " HASH(k)") }
	declarations := fmt.Sprintf(`CREATE STREAM s (g INT, k INT, v INT, w TEXT, ok INT);
AGGREGATE f (pk INT, pv INT, pw TEXT, ok INT) : (x INT, y INT, z TEXT) {
  TABLE a (k INT, v INT, w TEXT)%s;
  TABLE b (k INT, v INT, w TEXT)%s;
  TABLE one (k INT, v INT, w TEXT);
  INITIALIZE: {
    %s }
  ITERATE: {
    %s }
  TERMINATE: {
    INSERT INTO RETURN SELECT * FROM a UNION ALL SELECT * FROM b UNION ALL SELECT * FROM one;
    %s }
};
`, storage(), storage(), w.block(1, "INSERT INTO one VALUES (pk, pv, pw)"),
		w.block(d.between(2, 6), "INSERT INTO "+pick(d, "a", "b")+" VALUES (pk, pv, pw)"), w.statement())
	groups, keys, failures := d.between(1, 2), d.between(1, 3), pick(d, 0, 15)
	rows := each(make([]row, d.between(5, 50)), func(row) row {
		r := row{d.IntN(groups), d.IntN(keys), d.IntN(12), pick(d, "", "a", "ab", "b"), 1}
		if d.chance(20) {
			r[d.between(1, 3)] = nil
		}
		return r
	})
	var mixed []row
	for _, r := range rows {
		if d.chance(failures) {
			mixed = append(mixed, row{d.IntN(groups), d.IntN(keys), d.IntN(12), "b", 0})
		}
		mixed = append(mixed, r)
	}
	const query = "SELECT g, f(k, v, w, ok) FROM s GROUP BY g;"
	return trial{script: declarations + insert("s", mixed) + query, options: streamsql.Options{OnError: streamsql.Skip}},
		trial{script: declarations + insert("s", rows) + query}
}

func TestAggregateBodies(t *testing.T) {
	t.Parallel()
	forSeeds(t, 80, func(t *testing.T, d dice) {
		all, sound := newBody(d)
		all.expect(t, "a run without the failing rows", lines(all.runEveryWay(t, d)), lines(sound.run(t)))
	})
}

func TestBodiesReachSpecialPlans(t *testing.T) {
	t.Parallel()
	expectPlans(t, 80, func(d dice) trial { all, _ := newBody(d); return all },
		"plain fields", "hash index on w", "ordered index on v for each k", "ordered index on v DESC", "total sum(", "Guard")
}
