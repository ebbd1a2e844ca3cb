package test

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/streamsql/streamsql"
)

func TestAnEngineOpensNothingByDefault(t *testing.T) {
	dir := t.TempDir()
	mustWriteFile(t, filepath.Join(dir, "in.csv"), "n\n1\n")
	mustWriteFile(t, filepath.Join(dir, "in.sql"), "SELECT 1")
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	places := strings.NewReplacer("DIR", dir, "ADDRESS", listener.Addr().String())
	const fed = "; STREAM s (n INT); INSERT INTO o SELECT n FROM s; INSERT INTO s VALUES (1)"
	for _, script := range []string{
		"INCLUDE 'DIR/in.sql'",
		"SELECT * FROM 'DIR/in.csv'",
		"TABLE t SOURCE 'DIR/*.csv'",
		"TABLE t (n INT) SOURCE 'DIR/in.csv'; SELECT n FROM t",
		"TABLE t (n INT); LOAD FROM 'DIR/in.csv' INTO t",
		"STREAM s (n INT) SOURCE 'DIR'; SELECT n FROM s",
		"STREAM s (n INT) SOURCE 'DIR/in.csv' WITH (follow = true); SELECT n FROM s",
		"STREAM s (n INT) SOURCE 'tcp://127.0.0.1:0'; SELECT n FROM s",
		"STREAM o (n INT) TARGET 'DIR/out.csv'" + fed,
		"STREAM o (n INT) TARGET 'tcp://ADDRESS'" + fed,
	} {
		t.Run(script, func(t *testing.T) {
			engine, err := streamsql.Open(streamsql.Options{})
			if err != nil {
				t.Fatal(err)
			}
			defer engine.Close()
			_, err = engine.Start(t.Context(), streamsql.Text("script.sql", places.Replace(script)))
			wantErrorWith(t, err, "the host has not allowed")
		})
	}
	if entries, _ := os.ReadDir(dir); len(entries) != 2 {
		t.Errorf("the folder now holds %v", entries)
	}
	// Connections are accepted in order, so any from an engine would come before this one.
	own, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer own.Close()
	first, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	defer first.Close()
	if first.RemoteAddr().String() != own.LocalAddr().String() {
		t.Error("an engine connected")
	}
}

func TestAHostLinksNoLibraryOfTheCommandLineKafkaOrBeam(t *testing.T) {
	const outside = "{{with .Module}}{{if not .Main}}{{.Path}} {{end}}{{end}}"
	listed, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "-f", outside, "..").Output()
	if err != nil || !strings.Contains(string(listed), "decimal") {
		t.Fatalf("go list gave %q and %v", listed, err)
	}
	for _, library := range []string{"cobra", "pflag", "readline", "VictoriaMetrics", "golang.org/x/net", "humanize", "franz-go", "kafka", "beam"} {
		if strings.Contains(string(listed), library) {
			t.Errorf("the package depends on %s", library)
		}
	}
}
