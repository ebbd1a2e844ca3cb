package scalar

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"hash"
	"hash/crc32"
	"net/url"
	"strings"
	"unicode/utf8"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
)

// These functions hash or encode the bytes of a text, which are UTF-8.
func encodingForms() []form {
	one := takes(aText)
	return []form{
		hashing("md5", md5.New), hashing("sha1", sha1.New), hashing("sha224", sha256.New224),
		hashing("sha256", sha256.New), hashing("sha384", sha512.New384), hashing("sha512", sha512.New),
		{names: "crc32", takes: one, gives: types.Int, safe: true, run: func(args []types.Value) (types.Value, error) {
			return types.Value{N: int64(crc32.ChecksumIEEE(types.Bytes(args[0].S)))}, nil
		}},
		{names: "to_base64", takes: one, gives: types.Text, build: func(out *builder, args []types.Value) (types.Value, error) {
			out.buf = base64.StdEncoding.AppendEncode(out.buf, types.Bytes(args[0].S))
			out.tooLong = len(out.buf) > maxText
			return out.result()
		}},
		{names: "url_encode", takes: one, gives: types.Text, build: func(out *builder, args []types.Value) (types.Value, error) {
			out.add(strings.ReplaceAll(url.QueryEscape(args[0].S), "+", "%20"))
			return out.result()
		}},
		{names: "from_base64", takes: one, gives: types.Text, run: decoding("base64", func(s string) (string, error) {
			decoded, err := base64.StdEncoding.DecodeString(s)
			return types.View(decoded), err
		})},
		{names: "url_decode", takes: one, gives: types.Text, run: decoding("percent-encoding", url.PathUnescape)},
	}
}

func hashing(name string, start func() hash.Hash) form {
	return form{names: name, takes: takes(aText), gives: types.Text, safe: true, prepare: func(c *call) error {
		c.New = func() Func {
			hasher, sum, out := start(), make([]byte, 0, sha512.Size), builder{}
			return func(args []types.Value) (types.Value, error) {
				hasher.Reset()
				hasher.Write(types.Bytes(args[0].S))
				return out.keep(hex.AppendEncode(out.buf, hasher.Sum(sum))), nil
			}
		}
		return nil
	}}
}

func decoding(encoding string, decode func(string) (string, error)) Func {
	return func(args []types.Value) (types.Value, error) {
		text, err := decode(args[0].S)
		if err != nil || !utf8.ValidString(text) {
			return fail(errorf("%s is not UTF-8 text in %s", diag.Quote(args[0].S), encoding))
		}
		return textResult(text)
	}
}
