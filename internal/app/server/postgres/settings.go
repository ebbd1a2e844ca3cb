package postgres

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/streamsql/streamsql/internal/app/server/postgres/pgsql"
	"github.com/streamsql/streamsql/internal/app/server/postgres/pgvalue"
)

const (
	mostSettings = 200
	longestName  = 1000 // and the longest value of a setting
)

// setting is one of PostgreSQL's that clients ask for or set.
type setting struct {
	name, usual string
	isReported  bool // whenever it changes
	// only has the values, in lower case, that mean the same as the usual one. If there are any, the setting cannot change.
	only []string
}

func fixed(name, value string, isReported bool, synonyms ...string) setting {
	return setting{name, value, isReported, append(synonyms, strings.ToLower(value))}
}

var knownSettings = func() map[string]setting {
	all := map[string]setting{}
	for _, s := range []setting{
		fixed("server_version", "14.0", true),
		fixed("server_version_num", "140000", false),
		fixed("server_encoding", "UTF8", true),
		fixed("client_encoding", "UTF8", true, "utf-8", "unicode", "sql_ascii"),
		fixed("DateStyle", "ISO, MDY", true, "iso", "iso,mdy"),
		fixed("IntervalStyle", "postgres", true),
		fixed("TimeZone", "UTC", true, "etc/utc", "gmt", "+00:00", "0", "local"),
		fixed("integer_datetimes", "on", true),
		fixed("standard_conforming_strings", "on", true, "true"),
		fixed("is_superuser", "off", true),
		fixed("in_hot_standby", "off", true),
		fixed("transaction_isolation", "read committed", false, "read uncommitted"),
		fixed("default_transaction_isolation", "read committed", false, "read uncommitted"),
		fixed("synchronous_commit", "on", false, "true"),
		fixed("max_identifier_length", "63", false),
		fixed("max_index_keys", "32", false),
		fixed("lc_collate", "C", false),
		fixed("lc_ctype", "C", false),
		{name: "application_name", isReported: true},
		{name: "session_authorization", isReported: true, only: []string{"default"}},
		{name: "default_transaction_read_only", usual: "off", isReported: true},
		{name: "transaction_read_only", usual: "off"},
		{name: "statement_timeout", usual: "0"},
		// The rest are kept, and change nothing.
		{name: "search_path", usual: `"$user", public`},
		{name: "extra_float_digits", usual: "1"},
		{name: "client_min_messages", usual: "notice"},
		{name: "bytea_output", usual: "hex"},
		{name: "lock_timeout", usual: "0"},
		{name: "idle_in_transaction_session_timeout", usual: "0"},
		{name: "row_security", usual: "on"},
		{name: "jit", usual: "off"},
	} {
		all[strings.ToLower(s.name)] = s
	}
	return all
}()

// settings has a connection's values by their names in lower case, each map over the one before.
type settings struct {
	initial, session, local map[string]string
	reported                map[string]string
	hasChanged              bool // since they were reported

	timeout  time.Duration
	readOnly bool
}

func (s *settings) get(name string) (string, bool) {
	for _, layer := range []map[string]string{s.local, s.session, s.initial} {
		if value, ok := layer[name]; ok {
			return value, true
		}
	}
	if name == "transaction_read_only" {
		return s.get("default_transaction_read_only")
	}
	known, ok := knownSettings[name]
	return known.usual, ok
}

// all returns each setting under its usual spelling.
func (s *settings) all() map[string]string {
	all := map[string]string{}
	for name, known := range knownSettings {
		all[known.name], _ = s.get(name)
	}
	return all
}

func (s *settings) changed() {
	timeout, _ := s.get("statement_timeout")
	readOnly, _ := s.get("transaction_read_only")
	s.timeout, _ = parseDuration(timeout)
	s.hasChanged, s.readOnly = true, readOnly == "on"
}

// startSettings takes those of the first message. It passes over any that cannot be set, since drivers send what they like.
func (c *conn) startSettings(parameters map[string]string) {
	s := &c.settings
	s.session, s.local, s.reported = map[string]string{}, map[string]string{}, map[string]string{}
	for option := range strings.FieldsSeq(parameters["options"]) {
		if name, value, ok := strings.Cut(strings.TrimLeft(strings.TrimPrefix(option, "-c"), "-"), "="); ok {
			parameters[name] = value
		}
	}
	for name, value := range parameters {
		if knownSettings[strings.ToLower(name)].only == nil {
			_ = c.set(name, &value, false)
		}
	}
	s.initial, s.session = s.session, map[string]string{}
	s.initial["session_authorization"] = c.user
	s.changed()
}

// set changes a setting, or with nil resets it. If isLocal, that lasts to the end of the transaction.
func (c *conn) set(name string, value *string, isLocal bool) error {
	s, name := &c.settings, strings.ToLower(name)
	known, isKnown := knownSettings[name]
	if !isKnown && !strings.Contains(name, ".") {
		return unknownSetting(name)
	}
	defer s.changed()
	if value == nil {
		delete(s.local, name)
		delete(s.session, name)
		return nil
	}
	text, lower := sendable(*value), strings.ToLower(*value)
	switch {
	case slices.Contains(known.only, lower):
		return nil
	case strings.HasSuffix(name, "transaction_isolation") || name == "session_authorization":
		current, _ := s.get(name)
		return pgsql.Errorf(pgsql.Unsupported, "%s can only be %s", name, pgsql.Quote(current))
	case known.only != nil:
		c.warn(known.name + " stays " + known.usual + ", since this server has no other")
		return nil
	case len(name) > longestName || len(text) > longestName || len(s.session)+len(s.local) >= mostSettings && !isKnown:
		return pgsql.Errorf(pgsql.OverLimit, "a connection can have %d settings, of up to %d bytes each", mostSettings, longestName)
	case name == "statement_timeout":
		if _, err := parseDuration(text); err != nil {
			return err
		}
	case strings.HasSuffix(name, "transaction_read_only"):
		if text = truths[lower]; text == "" {
			return pgsql.Errorf(pgsql.BadSetting, "%s must be on or off", name)
		}
	}
	if delete(s.local, name); isLocal || name == "transaction_read_only" {
		s.local[name] = text
	} else {
		s.session[name] = text
	}
	return nil
}

var truths = map[string]string{"on": "on", "true": "on", "yes": "on", "1": "on", "off": "off", "false": "off", "no": "off", "0": "off"}

func unknownSetting(name string) error {
	return pgsql.Errorf(pgsql.UnknownName, "unrecognized configuration parameter %s", pgsql.Quote(name)).WithHint("SHOW ALL lists them")
}

func (c *conn) setting(name string) (string, error) {
	if value, ok := c.settings.get(strings.ToLower(name)); ok {
		return value, nil
	}
	return "", unknownSetting(name)
}

// parseDuration takes a number of milliseconds, or one with a unit.
func parseDuration(text string) (time.Duration, error) {
	spelled := strings.NewReplacer(" ", "", "min", "m").Replace(text)
	if _, err := strconv.Atoi(spelled); err == nil {
		spelled += "ms"
	}
	if duration, err := time.ParseDuration(spelled); err == nil && duration >= 0 {
		return duration, nil
	}
	return 0, pgsql.Errorf(pgsql.BadSetting, "%s is not a duration", pgsql.Quote(text)).WithHint("write it as '500ms', '5s', '2min' or '1h'")
}

func (c *conn) resetSettings() {
	clear(c.settings.session)
	clear(c.settings.local)
	c.settings.changed()
}

func (c *conn) dropLocalSettings() {
	if len(c.settings.local) > 0 {
		clear(c.settings.local)
		c.settings.changed()
	}
}

func (c *conn) reportSettings() {
	s := &c.settings
	if !s.hasChanged {
		return
	}
	for name, known := range knownSettings {
		value, _ := s.get(name)
		if told, ok := s.reported[name]; known.isReported && (!ok || told != value) {
			s.reported[name] = value
			c.send(&pgproto3.ParameterStatus{Name: known.name, Value: value})
		}
	}
	s.hasChanged = false
}

func settingName(words *pgsql.Scanner) string {
	switch {
	case words.Accept("time", "zone"):
		return "timezone"
	case words.Accept("transaction", "isolation", "level"):
		return "transaction_isolation"
	case words.Accept("session", "authorization"), words.Accept("role"):
		return "session_authorization"
	case words.Accept("names"):
		return "client_encoding"
	case words.Accept("schema"):
		return "search_path"
	}
	name := words.Name()
	if words.Accept(".") {
		name += "." + words.Name()
	}
	return name
}

func (c *conn) readSet(s *statement, words *pgsql.Scanner) {
	values, isLocal := map[string]*string{}, words.Accept("local")
	switch {
	case words.Accept("session", "characteristics", "as", "transaction"):
		readModes(words, "default_", values)
	case words.Accept("transaction"):
		readModes(words, "", values)
	default:
		if !words.Peek().Is("authorization") {
			words.Accept("session")
		}
		name := settingName(words)
		if words.AcceptAny("=", "to"); words.Accept("default") {
			values[name] = nil
			break
		}
		var list []string
		for more := true; more; more = words.Accept(",") {
			list = append(list, words.Value())
		}
		values[name] = new(strings.Join(list, ", "))
	}
	s.command("SET", func() (err error) {
		for name, value := range values {
			err = cmp.Or(err, c.set(name, value, isLocal))
		}
		return err
	})
}

// readModes reads those of a transaction as settings.
func readModes(words *pgsql.Scanner, prefix string, values map[string]*string) {
	for ; words.Kind != pgsql.End; words.Accept(",") {
		switch {
		case words.Accept("read", "only"):
			values[prefix+"transaction_read_only"] = new("on")
		case words.Accept("read", "write"):
			values[prefix+"transaction_read_only"] = new("off")
		default:
			words.Expect("isolation", "level")
			level := words.Name()
			if level != "serializable" {
				level += " " + words.Name()
			}
			values[prefix+"transaction_isolation"] = &level
		}
	}
}

func (c *conn) readShow(s *statement, words *pgsql.Scanner) {
	isAll, name := words.Accept("all"), "name"
	if !isAll {
		name = settingName(words)
	}
	columns := []pgvalue.Column{{Name: cmp.Or(knownSettings[name].name, name), Type: pgtype.TextOID, Modifier: -1}}
	if isAll {
		columns = append(columns, pgvalue.Column{Name: "setting", Type: pgtype.TextOID, Modifier: -1})
	}
	s.columns, s.run = columns, func(context.Context, []any) (*result, error) {
		if !isAll {
			value, err := c.setting(name)
			return &result{tag: "SHOW", rows: &listedRows{columns, [][]any{{value}}}}, err
		}
		all, listed := c.settings.all(), &listedRows{described: columns}
		for _, name := range slices.Sorted(maps.Keys(all)) {
			listed.left = append(listed.left, []any{name, all[name]})
		}
		return &result{tag: "SHOW", rows: listed}, nil
	}
}
