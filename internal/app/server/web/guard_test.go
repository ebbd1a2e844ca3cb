package web

import (
	"net/http"
	"strings"
	"testing"

	"github.com/streamsql/streamsql"
)

const insert = "INSERT INTO bid VALUES ('a', 1)"

func TestOnlyHealthNeedsNoPassword(t *testing.T) {
	f := start(t)
	for _, header := range []string{
		"Authorization: ", "Authorization: Basic !", "Authorization: Bearer pä:ss", "User: streamsql ", "User: streamsql look", "User: streamsql pä", "User: nobody pä:ss", "User:  ",
	} {
		for _, line := range []string{"POST /sql", "POST /streams/bid", "GET /metrics", "GET /openapi.json", "GET /elsewhere"} {
			a := f.do(line, insert, header)
			if f.wantFault(a, http.StatusUnauthorized, `"28P01"`); !strings.HasPrefix(a.header.Get("WWW-Authenticate"), "Basic ") {
				t.Errorf("%s does not ask for a password", line)
			}
		}
		f.want(f.do("GET /healthz", "", header), "ok\n")
	}
	f.wantFault(f.do("POST /sql", insert, "User: reader look"), http.StatusForbidden, "can only read")
	f.wantFault(f.do("GET /sql", ""), http.StatusMethodNotAllowed, "only POST")
	f.wantFault(f.do("GET /elsewhere", ""), http.StatusNotFound, "openapi.json")
	f.wantBest("")
}

func TestOtherSitesAndHostsAreRefused(t *testing.T) {
	f := start(t)
	for _, headers := range [][]string{
		{"Origin: https://other.test"}, {"Origin: null"}, {"Origin: http://127.0.0.1:1"}, {"Sec-Fetch-Site: cross-site"}, {"Sec-Fetch-Site: same-site"},
		{"Host: other.test"}, {"Host: localhost.other.test:80"}, {"Host: 192.0.2.1"},
		{"Host: other.test", "Origin: http://other.test", "Sec-Fetch-Site: same-origin"},
	} {
		for _, line := range []string{"POST /sql", "POST /streams/bid", "GET /metrics", "GET /healthz"} {
			f.wantFault(f.do(line, insert, headers...), http.StatusForbidden, "does not answer")
		}
	}
	f.wantBest("")
	for _, header := range []string{"Origin: http://" + f.address, "Sec-Fetch-Site: same-origin", "Host: LocalHost.:1", "Host: [::1]:1", "Host: Ours.test"} {
		f.want(f.do("POST /sql", "SELECT 1 AS n", header, "Accept: text/csv"), "n\n1\n")
	}
}

func TestAConnectionTooManyIsToldSo(t *testing.T) {
	f := start(t, func(c *Config, _ *streamsql.Options) { c.Limits.Connections = 2 })
	first := f.subscribe("SUBSCRIBE best")
	f.subscribe("SUBSCRIBE best")
	f.wantFault(f.do("POST /sql", "SELECT 1"), http.StatusServiceUnavailable, "limit of 2 connections")
	first.Close()
	for f.do("POST /sql", "SELECT 1").status != http.StatusOK { //nolint:revive // Until the server has noticed.
	}
}
