package diag

import (
	"cmp"
	"slices"
	"strings"
)

// span is the bytes of a text from start up to end.
type span struct{ start, end int }

// merged sorts spans, joins those that touch and drops the empty ones.
func merged(spans []span) []span {
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	joined := spans[:0]
	for _, s := range spans {
		switch last := len(joined) - 1; {
		case s.start >= s.end:
		case last >= 0 && s.start <= joined[last].end:
			joined[last].end = max(joined[last].end, s.end)
		default:
			joined = append(joined, s)
		}
	}
	return joined
}

// IsSecretName reports whether an option's name suggests that its value is a password, a token or a key.
func IsSecretName(name string) bool {
	name = strings.ToLower(name)
	has := func(parts ...string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(name, part) })
	}
	if has("passw", "pasw", "passphrase", "passcode", "secret", "credential", "authorization") ||
		has("key") && has("api", "access", "account", "app", "auth", "client", "crypt", "licen", "master", "private", "shared", "sign", "ssh", "ssl") {
		return true
	}
	for word := range strings.FieldsFuncSeq(name, func(r rune) bool { return r == '_' || r == '.' || r == '-' }) {
		switch word {
		case "auth", "bearer", "cookie", "dsn", "headers", "jaas", "jwt", "pw", "sas", "sig", "signature":
			return true
		}
		if strings.HasSuffix(word, "pass") || strings.HasSuffix(word, "pwd") || strings.HasSuffix(word, "token") {
			return true
		}
	}
	return false
}

// isSecretParameter is IsSecretName for the query of a URI, or a host's option. Kafka's key names a column.
func isSecretParameter(name string) bool { return strings.EqualFold(name, "key") || IsSecretName(name) }

// search finds the secrets of a text in one pass. It must serve for SQL that does not parse, in which one
// stray quote turns all later strings inside out. So it does not follow the quotes from the start: it looks
// for a URI or a telling name, and judges each by its neighbours.
type search struct {
	text             string
	found            []span
	uriEnd, valueEnd int  // of the last of each
	inOptions        bool // between WITH ( and )
	inString         bool // among those options
	isForeign        bool // the statement's last URI is a host's, and any of its options may be secret
}

// secretsIn returns spans that are in order and apart.
func secretsIn(text string) []span {
	// Each skipped row makes a message, and most of those have nothing that leads up to a secret.
	has := func(sign string) bool { return strings.Contains(text, sign) }
	if !strings.ContainsAny(text, "@?=(,{") && !slices.ContainsFunc([]string{"WITH", "With", "with", "Bearer", "-----BEGIN"}, has) {
		return nil
	}
	s := search{text: text}
	for start, end := 0, 0; start < len(text); start = end {
		if end = s.skip(start, isInName); end > start {
			s.word(start, end)
			continue
		}
		end++
		switch c := text[start]; {
		case c == ':' && start >= s.uriEnd && strings.HasPrefix(text[start:], "://"):
			s.uri(start, start+len("://"))
		case c == '\'':
			s.inString = s.inOptions && !s.inString
		case start < max(s.uriEnd, s.valueEnd):
		case c == ')' && !s.inString:
			s.inOptions = false
		case c == ';' && (!s.inString || byteAt(text, end) == '\n'):
			s.inOptions, s.inString, s.isForeign = false, false, false
		}
	}
	return merged(s.found)
}

func (s *search) word(start, end int) {
	word, next := s.text[start:end], s.skip(end, isSpace)
	after := byteAt(s.text, next)
	isSet := after == '=' || after == ':' || isQuote(after)
	if start >= s.uriEnd && s.startsOpaqueURI(word, end) {
		s.uri(start, end+1)
	}
	switch {
	case start < s.valueEnd:
	case strings.EqualFold(word, "with"):
		s.inOptions = s.inOptions || after == '('
	case word == "-----BEGIN":
		s.value(start, s.closingQuote(end, '\'', false))
	case word == "Bearer" && next > end:
		s.value(next, s.endOfWord(next))
	case s.inOptions && (IsSecretName(word) || s.isForeign && isSet),
		isSet && (IsSecretName(word) || strings.IndexByte("?&", byteAt(s.text, start-1)) >= 0 && isSecretParameter(word)):
		s.setting(start, end)
	}
}

// startsOpaqueURI reports whether a word is the scheme of a URI without //. One letter before a slash is a drive
// on Windows, and all that a nexmark: URI holds is the generator's settings.
func (s *search) startsOpaqueURI(word string, end int) bool {
	isDrive := len(word) == 1 && strings.IndexByte(`\/`, byteAt(s.text, end+1)) >= 0
	if byteAt(s.text, end) != ':' || isDrive || !isLetter(word[0]) || strings.Contains(word, "_") || word == "nexmark" {
		return false
	}
	return byteAt(s.text, end+1) != ':' && !strings.HasPrefix(s.text[end:], "://") && !strings.HasPrefix(s.text[s.skip(end+1, isInName):], "://")
}

// uri takes a URI whose scheme is at or ends at start, and whose rest begins at body.
func (s *search) uri(start, body int) {
	for start > 0 && !isSpace(s.text[start-1]) && !isQuote(s.text[start-1]) {
		start--
	}
	// A password is seldom escaped, so it may hold anything: only its quotes can say where the URI ends.
	quote, hasHost := byteAt(s.text, start-1), s.text[body-1] == '/'
	switch {
	case isQuote(quote) && (hasHost || !isSpace(byteAt(s.text, body))):
		s.uriEnd = s.closingQuote(body, quote, true)
	case start == 0 && (hasHost || byteAt(s.text, body) == '/'): // Joined to a folder, it has lost a slash.
		s.uriEnd = s.skip(body, func(c byte) bool { return c != '\n' })
	default:
		s.uriEnd = s.endOfWord(body)
	}
	rest := s.text[body:s.uriEnd]
	if isQuote(quote) && s.isData(start) {
		// It names no source or sink, so what is not surely secret stays.
		if authority, _, _ := strings.Cut(rest, "/"); hasHost && strings.Contains(authority, ":") {
			s.found = append(s.found, span{body, body + strings.LastIndexByte(authority, '@')})
		}
		return
	}
	if scheme := strings.ToLower(s.text[start:body]); !s.inOptions {
		s.isForeign = isQuote(quote) && scheme != "kafka://" && scheme != "tcp://"
	}
	s.found = append(s.found, span{body, body + strings.LastIndexByte(rest, '@')})
	if query := strings.IndexByte(rest, '?'); query >= 0 {
		s.found = append(s.found, span{body + query + 1, s.uriEnd})
	}
}

// isData reports whether a string is a value in a query.
func (s *search) isData(start int) bool {
	before, at := s.previous(start)
	if s.inOptions {
		return false
	} else if before == "=" {
		_, at = s.previous(at)
		before, _ = s.previous(at)
		return startsOperand(before)
	}
	return startsOperand(before) || slices.Contains([]string{"(", ",", "|", "<", ">"}, before)
}

func startsOperand(word string) bool {
	switch strings.ToUpper(word) {
	case "SELECT", "WHERE", "HAVING", "QUALIFY", "ON", "AND", "OR", "NOT", "WHEN", "ELSE", "SET", "LIKE", "ILIKE":
		return true
	}
	return false
}

// setting takes the value after a secret's name, unless the name is a column's.
func (s *search) setting(start, end int) {
	name := strings.ToLower(s.text[start:end])
	if isQuote(byteAt(s.text, end)) {
		end++
	}
	gap := s.skip(end, isSpace)
	signEnd := s.skip(gap, func(c byte) bool { return c == '=' || c == ':' || c == '>' })
	sign, at := s.text[gap:signEnd], s.skip(signEnd, isSpace)
	before, _ := s.previous(start)
	first, listed := byteAt(s.text, at), before == "(" || before == "," || before == "{" || strings.EqualFold(before, "with")
	switch {
	case !s.inOptions && startsOperand(before), s.isReference(name, at):
	case !strings.HasPrefix(sign, "=") && (!listed || !s.inOptions && sign != ":" && (sign != "" || first != '\'')):
	case isQuote(first):
		s.value(at+1, s.closingQuote(at+1, first, false))
	case s.inOptions && listed:
		s.value(at, s.skip(at, func(c byte) bool { return c != ',' && c != ')' && c != '\n' }))
	case before == "/": // A folder of a partitioned set of files is named so, and the rest of its path may stay.
		s.value(at, s.skipUntil(at, func(i int) bool { return s.endsWord(i) || s.text[i] == '/' }))
	default:
		s.value(at, s.skipUntil(at, func(i int) bool { return s.endsWord(i) || s.text[i] == '&' || s.text[i] == ';' }))
	}
}

// isReference reports whether a value only says where the secret is: it is a parameter, or the name of an
// environment variable.
func (s *search) isReference(name string, at int) bool {
	isDigit := func(c byte) bool { return '0' <= c && c <= '9' }
	if byteAt(s.text, at) == '$' {
		end := s.skip(at+1, isDigit)
		return end > at+1 && end <= at+3 && isBoundary(byteAt(s.text, end))
	}
	end := s.skip(at+1, func(c byte) bool { return 'A' <= c && c <= 'Z' || c == '_' || isDigit(c) })
	return strings.HasSuffix(name, "_env") && byteAt(s.text, at) == '\'' && byteAt(s.text, end) == '\'' && isBoundary(byteAt(s.text, end+1))
}

func (s *search) value(start, end int) { s.found, s.valueEnd = append(s.found, span{start, end}), end }

// previous returns the word or the mark before a place, and where it starts. It passes over quotes.
func (s *search) previous(end int) (token string, start int) {
	for end > 0 && (isSpace(s.text[end-1]) || isQuote(s.text[end-1])) {
		end--
	}
	for start = end; start > 0 && isInName(s.text[start-1]); {
		start--
	}
	if start == end && start > 0 {
		start--
	}
	return s.text[start:end], start
}

// closingQuote returns where a string ends, or else its line or the text. A quote that more text follows
// at once is taken for one that should have been doubled.
func (s *search) closingQuote(at int, quote byte, oneLine bool) int {
	for ; at < len(s.text) && (!oneLine || s.text[at] != '\n'); at++ {
		if next := byteAt(s.text, at+1); s.text[at] == quote && isBoundary(next) {
			break
		} else if s.text[at] == quote && next == quote {
			at++
		}
	}
	return at
}

func (s *search) endOfWord(at int) int { return s.skipUntil(at, s.endsWord) }

func (s *search) endsWord(at int) bool {
	return isSpace(s.text[at]) || isQuote(s.text[at]) && isBoundary(byteAt(s.text, at+1))
}

func (s *search) skipUntil(at int, stops func(at int) bool) int {
	for at < len(s.text) && !stops(at) {
		at++
	}
	return at
}

func (s *search) skip(at int, passes func(byte) bool) int {
	return s.skipUntil(at, func(at int) bool { return !passes(s.text[at]) })
}

// byteAt returns a line end for a place outside the text.
func byteAt(text string, at int) byte {
	if at < 0 || at >= len(text) {
		return '\n'
	}
	return text[at]
}

func isLetter(c byte) bool       { return 'a' <= c|0x20 && c|0x20 <= 'z' }
func isAlphanumeric(c byte) bool { return isLetter(c) || '0' <= c && c <= '9' }
func isInName(c byte) bool       { return isAlphanumeric(c) || c == '_' || c == '.' || c == '-' || c == '+' }
func isSpace(c byte) bool        { return c == ' ' || '\t' <= c && c <= '\r' }
func isQuote(c byte) bool        { return c == '\'' || c == '"' || c == '`' }
func isBoundary(c byte) bool     { return isSpace(c) || strings.IndexByte(",;:|)]}", c) >= 0 }
