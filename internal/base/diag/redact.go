package diag

import (
	"cmp"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// hidden stands in for a secret.
const hidden = "…"

// Redact returns a URI, some SQL or a message without what may be a password or a token: the user and
// the query of a URI, the value of whatever IsSecretName, and the values of all options of a host's connector.
// Errorf, Excerpt, Quote and Caret apply it, so only text that reaches a user or a file in another way needs the call.
func Redact(text string) string { return masked(text, secretsIn(text), span{0, len(text)}) }

// Shown returns the script's text from p up to an offset, redacted in the light of all that is around it.
func (p Pos) Shown(end int) string {
	f := p.File
	f.searched.Do(func() { f.secrets = secretsIn(f.Text) })
	return masked(f.Text, f.secrets, span{p.Offset, end})
}

// masked returns a part of text, without the secrets.
func masked(text string, secrets []span, part span) string {
	first, _ := slices.BinarySearchFunc(secrets, part.start+1, func(s span, end int) int { return cmp.Compare(s.end, end) })
	var out strings.Builder
	for _, s := range secrets[first:] {
		if s.start >= part.end || part.start >= part.end {
			break
		}
		out.WriteString(text[part.start:max(part.start, s.start)])
		out.WriteString(hidden)
		part.start = min(s.end, part.end)
	}
	if out.Len() == 0 {
		return text[part.start:part.end]
	}
	return out.String() + text[part.start:part.end]
}

// Conceal is Redact for a message from code that was given a URI and its options, and that may repeat
// their secrets out of context, decoded or quoted.
func Conceal(message, uri string, options map[string]string) string {
	secrets := secretValues(uri)
	for name, value := range options {
		if secrets = append(secrets, secretValues(value)...); isSecretParameter(name) {
			secrets = append(secrets, value)
		}
	}
	var spellings []string
	for _, secret := range secrets {
		inPath, _ := url.PathUnescape(secret)
		inQuery, _ := url.QueryUnescape(secret)
		for _, plain := range []string{secret, inPath, inQuery} {
			quoted := strconv.Quote(plain)
			spellings = append(spellings, plain, quoted[1:len(quoted)-1], url.QueryEscape(plain))
		}
	}
	slices.Sort(spellings)
	spans := secretsIn(message)
	for _, spelling := range slices.Compact(spellings) {
		spans = append(spans, occurrences(message, spelling)...)
	}
	return masked(message, merged(spans), span{0, len(message)})
}

// unmistakable is the length from which a text will not turn up in a message by chance.
const unmistakable = 8

// secretValues returns the secrets of a URI, and their parts.
func secretValues(uri string) (values []string) {
	for _, s := range secretsIn(uri) {
		whole := uri[s.start:s.end]
		values = append(values, whole)
		if user, password, found := strings.Cut(whole, ":"); found {
			if values = append(values, password); len(user) >= unmistakable {
				values = append(values, user)
			}
		}
		for parameter := range strings.SplitSeq(whole, "&") {
			if name, value, _ := strings.Cut(parameter, "="); len(value) >= unmistakable || isSecretParameter(name) {
				values = append(values, value)
			}
		}
	}
	return values
}

// occurrences returns where a secret stands in text. A short one counts only as a whole word.
func occurrences(text, secret string) (spans []span) {
	for at := 0; secret != ""; {
		skipped := strings.Index(text[at:], secret)
		if skipped < 0 {
			break
		}
		start := at + skipped
		at = start + len(secret)
		if len(secret) >= unmistakable || !isAlphanumeric(byteAt(text, start-1)) && !isAlphanumeric(byteAt(text, at)) {
			spans = append(spans, span{start, at})
		}
	}
	return spans
}
