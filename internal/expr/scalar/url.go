package scalar

import (
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/streamsql/streamsql/internal/data/types"
)

// These functions split a URL as RFC 3986 does but check nothing, since logs hold all kinds.
func urlForms() []form {
	return []form{
		{names: "url_host", takes: takes(aText), gives: types.Text, safe: true, run: urlHost},
		{names: "url_path", takes: takes(aText), gives: types.Text, safe: true, run: urlPath},
		{names: "url_param", takes: takes(aText, aText), gives: types.Text, safe: true, build: urlParam},
	}
}

func splitURL(url string) (authority, path, query string) {
	url, _, _ = strings.Cut(url, "#")
	path, query, _ = strings.Cut(url, "?")
	if scheme, rest, found := strings.Cut(path, ":"); found && !strings.Contains(scheme, "/") {
		path = rest
	}
	authority, found := strings.CutPrefix(path, "//")
	if !found {
		return "", path, query
	}
	if slash := strings.IndexByte(authority, '/'); slash >= 0 {
		return authority[:slash], authority[slash:], query
	}
	return authority, "", query
}

func urlHost(args []types.Value) (types.Value, error) {
	host, _, _ := splitURL(args[0].S)
	host = host[strings.LastIndexByte(host, '@')+1:]
	if address, isIPv6 := strings.CutPrefix(host, "["); isIPv6 {
		host, _, _ = strings.Cut(address, "]")
	} else {
		host, _, _ = strings.Cut(host, ":")
	}
	return types.Value{S: host, Null: host == ""}, nil
}

func urlPath(args []types.Value) (types.Value, error) {
	_, path, _ := splitURL(args[0].S)
	return textResult(path)
}

func urlParam(out *builder, args []types.Value) (types.Value, error) {
	_, _, query := splitURL(args[0].S)
	for pair := range strings.SplitSeq(query, "&") {
		if name, value, _ := strings.Cut(pair, "="); pair != "" && decodeQueryPart(out, name) == args[1].S {
			return textResult(decodeQueryPart(out, value))
		}
	}
	return types.Null(), nil
}

// decodeQueryPart turns + into a space and %XX into its byte. It leaves s as it is if the result
// would not be UTF-8.
func decodeQueryPart(out *builder, s string) string {
	if !strings.Contains(s, "%") && !strings.Contains(s, "+") {
		return s
	}
	decoded := out.buf
	for at := 0; at < len(s); at++ {
		c := s[at]
		if c == '+' {
			c = ' '
		} else if c == '%' && at+2 < len(s) {
			if code, err := strconv.ParseUint(s[at+1:at+3], 16, 8); err == nil {
				c, at = byte(code), at+2
			}
		}
		decoded = append(decoded, c)
	}
	if !utf8.Valid(decoded) {
		return s
	}
	return out.keep(decoded).S
}
