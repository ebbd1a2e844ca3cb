package server

import (
	"strings"
	"testing"
)

func TestOnlyLoopbackIsServedInTheClear(t *testing.T) {
	for address, isLoopback := range map[string]bool{"127.0.0.1:0": true, "127.8.8.8:0": true, "[::1]:0": true, "0.0.0.0:0": false, "[::]:0": false, ":0": false} {
		if _, err := new(Config).resolve("--pg", address); (err == nil) != isLoopback || err != nil && !strings.Contains(err.Error(), "--allow-plaintext") {
			t.Errorf("%s: got %v", address, err)
		}
		for _, c := range []Config{{CertFile: "cert.pem"}, {AllowPlaintext: true}} {
			if _, err := c.resolve("--pg", address); err != nil {
				t.Errorf("%s: got %v", address, err)
			}
		}
	}
}
