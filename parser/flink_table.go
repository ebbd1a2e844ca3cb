package parser

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/base/diag"
)

// refuseFlinkTable answers Flink's "CREATE TABLE name (…) WITH ('connector' = …)" with the declaration to use instead.
// It is called after the name. It goes by tokens, since the columns may not parse.
func (p *parser) refuseFlinkTable(name token) {
	if !p.at("(") {
		return
	}
	columns, with := p.groupAt(p.tok)
	for with.key != "WITH" { // COMMENT and PARTITIONED BY may come first.
		switch with.key {
		case "COMMENT":
			with = p.after(p.after(with))
		case "PARTITIONED":
			_, with = p.groupAt(p.after(p.after(with)))
		default:
			return
		}
	}
	pairs, _ := p.groupAt(p.after(with))
	options := map[string]string{}
	for _, pair := range pairs {
		key := scan(p.file.Text, pair[0])
		options[strings.ToLower(key.unquoted())] = p.after(p.after(key)).unquoted()
	}
	if options["connector"] == "" {
		return
	}
	kind, format := "STREAM", cmp.Or(options["format"], options["value.format"])
	if format == "debezium-json" {
		kind = "RELATION"
	}
	list, dropped := p.flinkColumns(columns, kind)
	declaration, note := flinkEndpoint(options, format)
	if kind == "RELATION" && !strings.Contains(strings.ToUpper(list), "WATERMARK FOR") {
		declaration = "ORDER BY ts_ms TIMESTAMP " + declaration
	}
	if dropped != nil {
		note += "; this leaves out " + strings.Join(dropped, " and ")
	}
	panic(diag.Errorf(p.posAt(with.offset), "a TABLE is held in memory and has no connector; what Flink declares here is a %s", kind).
		WithHint("write CREATE %s %s (%s) %s%s", kind, name.text, list, declaration, note))
}

// flinkColumns returns the entries of a list of columns on one line, and apart from them those that have no counterpart.
func (p *parser) flinkColumns(items [][2]int, kind string) (list string, dropped []string) {
	var kept []string
	for _, item := range items {
		var text strings.Builder
		var keys []string
		for t, end := scan(p.file.Text, item[0]), item[0]; t.offset < item[1]; t, end = p.after(t), t.end() {
			if next := p.after(t); t.key == "COMMENT" && next.kind == stringToken || t.key == "NOT" && next.key == "ENFORCED" {
				break
			}
			if t.offset > end && keys != nil {
				text.WriteByte(' ')
			}
			text.WriteString(t.text)
			keys = append(keys, t.key)
		}
		switch entry := text.String(); {
		case slices.Index(keys, "METADATA") > 1 || kind == "STREAM" && slices.Index(keys, "KEY") == 1 && keys[0] == "PRIMARY":
			dropped = append(dropped, entry)
		case kind == "STREAM" && slices.Index(keys, "PRIMARY") > 1:
			kept = append(kept, strings.TrimSpace(entry[:strings.LastIndex(strings.Map(upperASCII, entry), "PRIMARY")]))
		default:
			kept = append(kept, entry)
		}
	}
	return strings.Join(kept, ", "), dropped
}

// flinkEndpoint returns the SOURCE or TARGET for a connector's options, and what else the user must know.
func flinkEndpoint(options map[string]string, format string) (clause, note string) {
	quoted := func(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }
	var uri string
	var with []string
	if known := map[string]string{"csv": "csv", "json": "jsonl", "debezium-json": "debezium"}[format]; known != "" {
		with = append(with, "format = "+quoted(known))
	} else if format != "" {
		note = "; there is no format " + diag.Excerpt(format)
	}
	if delimiter := options["csv.field-delimiter"]; delimiter != "" {
		with = append(with, "delimiter = "+quoted(delimiter))
	}
	switch connector := options["connector"]; connector {
	case "print":
		return "TARGET '-'", ""
	case "blackhole":
		return "TARGET 'discard:'", ""
	case "filesystem":
		if uri = strings.TrimPrefix(options["path"], "file://"); options["source.monitor-interval"] != "" {
			with = append(with, "follow = true")
		}
	case "kafka", "upsert-kafka":
		uri = fmt.Sprintf("kafka://%s/%s", options["properties.bootstrap.servers"], options["topic"])
		if options["scan.startup.mode"] == "latest-offset" {
			with = append(with, "start = 'end'")
		}
	default:
		return "SOURCE 'file.csv'", "; there is no connector " + diag.Excerpt(connector) + ", so give it a file, '-', tcp:// or kafka://"
	}
	if clause = "SOURCE " + quoted(uri); with != nil {
		clause += " WITH (" + strings.Join(with, ", ") + ")"
	}
	if format != "debezium-json" {
		note += "; to write to it, put TARGET in place of SOURCE"
	}
	return clause, note
}
