package pgcatalog

import (
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/streamsql/streamsql/internal/app/server/postgres/pgsql"
	"github.com/streamsql/streamsql/internal/app/server/postgres/pgvalue"
	language "github.com/streamsql/streamsql/parser"
)

// own returns a function that the engine lacks.
func own(gives pgvalue.OID, call func(r *run, args []any) any, takes ...pgvalue.OID) function {
	return function{least: len(takes), takes: takes, gives: gives, call: call, isOwn: true}
}

func always(gives pgvalue.OID, value any) function {
	return own(gives, func(*run, []any) any { return value })
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func defineSession() {
	define("version", own(text, func(r *run, _ []any) any {
		version, err := r.session.Setting("server_version")
		check(err)
		return "PostgreSQL " + version + " (streamsql)"
	}))
	define("current_user session_user current_role user", own(pgtype.NameOID, func(r *run, _ []any) any { return r.session.User() }))
	define("current_database current_catalog", own(pgtype.NameOID, func(r *run, _ []any) any { return r.session.Database() }))
	define("current_schema", always(pgtype.NameOID, "public"))
	define("current_schemas", own(pgtype.NameArrayOID, func(_ *run, a []any) any {
		return []any{"pg_catalog", "public"}[1-toInt(toBool(a[0])):]
	}, boolean))
	define("pg_backend_pid", own(int4, func(r *run, _ []any) any { return r.session.ProcessID() }))
	define("current_setting", own(text, func(r *run, a []any) any {
		value, err := r.session.Setting(toText(a[0]))
		if len(a) == 1 || !toBool(a[1]) {
			check(err)
		}
		return when(err == nil, value)
	}, text))
	define("set_config", own(text, func(r *run, a []any) any {
		check(r.session.Set(toText(a[0]), new(toText(a[1])), toBool(a[2])))
		value, err := r.session.Setting(toText(a[0]))
		check(err)
		return value
	}, text, text, boolean))
	define("now", plain(0, pgtype.TimestamptzOID, func([]any) any { return time.Now().UTC() }))
	define("pg_sleep", own(text, func(r *run, a []any) any {
		select {
		case <-time.After(time.Duration(toFloat(a[0]) * float64(time.Second))):
		case <-r.ctx.Done():
			fail(pgsql.Canceled, "the query has been canceled")
		}
		return ""
	}, float8))
	define("pg_encoding_to_char pg_client_encoding getdatabaseencoding", always(pgtype.NameOID, "UTF8"))
	define("pg_is_in_recovery pg_is_other_temp_schema pg_relation_is_publishable", always(boolean, false))
	define("pg_my_temp_schema", always(objectID, int64(0)))
	define("pg_advisory_unlock_all", always(text, ""))
	define("pg_type_is_visible pg_function_is_visible pg_collation_is_visible", always(boolean, true))
	define("has_table_privilege has_column_privilege has_any_column_privilege has_schema_privilege has_database_privilege pg_has_role",
		own(boolean, func(r *run, a []any) any {
			wanted := strings.ToLower(toText(a[len(a)-1]))
			return !r.session.IsReadOnly() || strings.Contains(wanted, "select") || wanted == "usage" || wanted == "connect"
		}, 0, 0))
	// These ask about what there is none of, or what is not measured.
	define("col_description shobj_description pg_get_partkeydef pg_get_serial_sequence pg_get_triggerdef pg_get_ruledef pg_get_statisticsobjdef_columns "+
		"pg_get_function_result pg_get_function_arguments pg_get_function_identity_arguments pg_get_functiondef pg_tablespace_location pg_size_pretty", always(text, nil))
	define("pg_table_size pg_relation_size pg_total_relation_size pg_indexes_size pg_database_size pg_stat_get_numscans", always(int8, nil))
	define("pg_partition_ancestors", always(text, nil).set())
	define("pg_get_keywords", own(text, func(*run, []any) any { return boxed(mapped(language.Keywords(), strings.ToLower)) }).set())
}

func defineLookUps() {
	// about makes a function of a relation's OID.
	about := func(gives pgvalue.OID, answer func(c *class, args []any) any) function {
		return own(gives, func(r *run, a []any) any {
			if c := r.database.classes().byOID[toInt(a[0])]; c != nil {
				return answer(c, a)
			}
			return nil
		}, objectID)
	}
	define("pg_table_is_visible", about(boolean, func(c *class, _ []any) any { return c.isVisible() }))
	define("obj_description", about(text, func(c *class, _ []any) any { return when(c.comment != "", c.comment) }))
	define("pg_get_viewdef", about(text, func(c *class, _ []any) any { return when(c.definition != "", c.definition) }))
	keyOf := func(index *class) string {
		return "(" + strings.Join(mapped(index.attributes, func(a attribute) string { return quoteName(a.Name) }), ", ") + ")"
	}
	define("pg_get_constraintdef", about(text, func(c *class, _ []any) any { return when(c.table != nil, "PRIMARY KEY "+keyOf(c)) }))
	define("pg_get_indexdef", about(text, func(c *class, a []any) any {
		if c.table == nil {
			return nil
		} else if len(a) > 1 && toInt(a[1]) != 0 {
			return subscript(mapped(c.attributes, func(a attribute) any { return quoteName(a.Name) }), toInt(a[1]))
		}
		return fmt.Sprintf("CREATE UNIQUE INDEX %s ON public.%s USING hash %s", quoteName(c.name), quoteName(c.table.name), keyOf(c))
	}))
	define("pg_get_expr", own(text, func(_ *run, a []any) any { return a[0] }, text, objectID))
	define("pg_get_userbyid", always(pgtype.NameOID, ownerName))
	define("format_type", own(text, func(_ *run, a []any) any {
		if a[0] == nil {
			return nil
		}
		name := typeName(toInt(a[0]))
		if a[1] != nil && toInt(a[1]) > 0 && name == "numeric" {
			precision, scale := pgvalue.Digits(toInt(a[1]))
			return fmt.Sprintf("numeric(%d,%d)", precision, scale)
		}
		return name
	}, objectID, int4).lax())
	for name, oid := range referenceTypes {
		define("to_"+name, own(oid, func(r *run, a []any) any { return r.database.refer(a[0], oid) }, text))
	}
}

func typeName(oid int64) string {
	if t := pgvalue.TypeOf(pgvalue.OID(oid)); t.OID != 0 {
		return t.Spelled
	}
	return "-"
}

// refer returns the reference of some type for a number or a name, or nil if nothing has that name.
func (d *database) refer(value any, to pgvalue.OID) any {
	name := toText(value)
	if isInteger(value) || name != "" && strings.Trim(name, "0123456789") == "" {
		return d.referToNumber(toInt(value), to)
	}
	parts := nameParts(name)
	last := parts[len(parts)-1]
	switch to {
	case regclass:
		for _, schema := range append(parts[:len(parts)-1:len(parts)-1], "pg_catalog", "public")[:max(1, 3-len(parts))] {
			if c := d.classes().byName[schema+"."+strings.ToLower(last)]; c != nil {
				return d.referToNumber(c.oid, to)
			}
		}
	case regtype:
		p := parser{Scanner: pgsql.Scan(name)}
		if _, oid := p.typeName(); oid != 0 {
			return d.referToNumber(int64(oid), to)
		}
	case regnamespace:
		return when(schemas[last] != 0, reference{schemas[last], last})
	case regrole:
		return when(last == ownerName, reference{ownerOID, last})
	case regproc:
		return reference{hashedOID(last), last}
	}
	return nil
}

func (d *database) referToNumber(oid int64, to pgvalue.OID) reference {
	switch to {
	case regclass:
		if c := d.classes().byOID[oid]; c != nil && c.isVisible() {
			return reference{oid, quoteName(c.name)}
		} else if c != nil {
			return reference{oid, c.schema + "." + quoteName(c.name)}
		}
	case regtype:
		return reference{oid, typeName(oid)}
	case regrole:
		return reference{oid, ownerName}
	case regnamespace:
		for name, known := range schemas {
			if known == oid {
				return reference{oid, name}
			}
		}
	}
	return reference{oid, toText(oid)}
}
