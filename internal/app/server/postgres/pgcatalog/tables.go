package pgcatalog

import (
	_ "embed"
	"maps"
	"slices"
	"sync"

	"github.com/streamsql/streamsql/internal/app/server/postgres/pgsql"
	"github.com/streamsql/streamsql/internal/app/server/postgres/pgvalue"
)

// One user owns everything.
const ownerName, ownerOID = "streamsql", int64(10)

var schemas = map[string]int64{"pg_catalog": 11, "public": 2200, "information_schema": 13000, "sys": 13001}

//go:embed catalog.sql
var declarations string

// definition is a table or a view of catalog.sql.
type definition struct {
	schema, name string
	view         *query
	columns      []column
	defaults     []any
}

// definitions has each by its schema and name.
var definitions = sync.OnceValue(func() map[string]*definition {
	all := map[string]*definition{}
	for p := (parser{Scanner: pgsql.Scan(declarations)}); p.Accept("create"); p.Expect(";") {
		isView := p.Take().Is("view")
		d := &definition{schema: "pg_catalog", name: p.Name()}
		if p.Accept(".") {
			d.schema, d.name = d.name, p.Name()
		}
		if all[d.schema+"."+d.name] = d; isView {
			p.Expect("as")
			d.view = p.query()
			continue
		}
		p.Expect("(")
		d.columns = list(&p, func() column {
			name, typed := p.Name(), p.castOf(nil)
			usual := map[pgvalue.OID]any{boolean: false, char: "", int2: int64(0), int4: int64(0), objectID: int64(0)}[typed.oid]
			if p.Accept("default") {
				switch usual = p.Value(); {
				case typed.oid == boolean:
					usual = toBool(usual)
				case isWhole(typed.oid):
					usual = toInt(usual)
				}
			}
			d.defaults = append(d.defaults, usual)
			return column{name: name, oid: typed.oid}
		})
		p.Expect(")")
	}
	return all
})

// database is what one query sees. Its parts are made when they are first asked for.
type database struct {
	session Session
	listed  *classes
	filled  map[*definition][][]any
}

// record is a row, without the columns that have their defaults.
type record = map[string]any

func (d *database) rows(table *definition) [][]any {
	if rows, ok := d.filled[table]; ok {
		return rows
	}
	var rows [][]any
	d.fill(table.name, func(values record) {
		row := slices.Clone(table.defaults)
		for i, c := range table.columns {
			if value, ok := values[c.name]; ok {
				row[i] = value
			}
		}
		rows = append(rows, row)
	})
	d.filled[table] = rows
	return rows
}

// fill adds the rows of a table. One that is not named here has none.
func (d *database) fill(table string, add func(record)) {
	switch table {
	case "pg_database":
		add(record{"datname": d.session.Database()})
	case "pg_roles":
		add(record{"oid": ownerOID, "rolname": ownerName})
		if user := d.session.User(); user != ownerName {
			add(record{"oid": hashedOID(user), "rolname": user})
		}
	case "pg_namespace":
		for _, name := range slices.Sorted(maps.Keys(schemas)) {
			add(record{"oid": schemas[name], "nspname": name})
		}
	case "pg_settings":
		settings := d.session.Settings()
		for _, name := range slices.Sorted(maps.Keys(settings)) {
			add(record{"name": name, "setting": settings[name]})
		}
	case "pg_type":
		for _, t := range pgvalue.Types {
			add(typeRecord(t, t.Name+"in"))
			add(typeRecord(pgvalue.TypeOf(t.Array), "array_in"))
		}
	default:
		for _, c := range d.classes().all {
			c.fill(table, add)
		}
	}
}

func typeRecord(t pgvalue.Type, input string) record {
	return record{
		"oid": int64(t.OID), "typname": t.Name, "typlen": int64(t.Size), "typbyval": t.Size > 0 && t.Size <= 8, "typcategory": t.Category,
		"typelem": int64(pgvalue.ElementOf(t.OID)), "typarray": int64(t.Array), "typinput": reference{hashedOID(input), input},
	}
}

// fill adds the rows that a table has about c.
func (c *class) fill(table string, add func(record)) {
	count := int64(len(c.attributes))
	switch {
	case table == "pg_class":
		add(record{
			"oid": c.oid, "relname": c.name, "relnamespace": schemas[c.schema], "relkind": c.kind, "relnatts": count, "relhasindex": c.hasIndex,
			"relam": map[string]int64{"i": 405}[c.kind],
		})
	case table == "pg_description" && c.comment != "":
		add(record{"objoid": c.oid, "classoid": hashedOID("pg_catalog.pg_class"), "description": c.comment})
	case table == "pg_index" && c.table != nil:
		zeros := vector(slices.Repeat([]any{int64(0)}, len(c.key)))
		add(record{
			"indexrelid": c.oid, "indrelid": c.table.oid, "indnatts": count, "indnkeyatts": count, "indkey": vector(c.key),
			"indcollation": zeros, "indclass": zeros, "indoption": zeros,
		})
	case table == "pg_constraint" && c.table != nil:
		add(record{"oid": c.oid, "conname": c.name, "conrelid": c.table.oid, "conindid": c.oid, "conkey": c.key})
	}
	for i, a := range c.attributes {
		if table == "pg_attrdef" && a.usual != "" {
			add(record{"adrelid": c.oid, "adnum": int64(i + 1), "adbin": a.usual})
		} else if table == "pg_attribute" {
			add(record{
				"attrelid": c.oid, "attname": a.Name, "attnum": int64(i + 1), "atttypid": int64(a.Type), "atttypmod": int64(a.Modifier),
				"attlen": int64(pgvalue.TypeOf(a.Type).Size), "attndims": toInt(pgvalue.ElementOf(a.Type) != 0), "attnotnull": a.isRequired, "atthasdef": a.usual != "",
			})
		}
	}
}
