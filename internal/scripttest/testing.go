package scripttest

import (
	"path/filepath"
	"testing"
)

// Test checks every case of the files that match the patterns, each as a parallel subtest.
// With rewrite it first makes the files expect what they give; a case then fails only if its
// configurations disagree.
func Test(t *testing.T, rewrite bool, patterns ...string) {
	var paths []string
	for _, pattern := range patterns {
		matches, err := filepath.Glob(pattern)
		if err != nil {
			t.Fatal(err)
		}
		paths = append(paths, matches...)
	}
	if len(paths) == 0 {
		t.Fatalf("no file matches %q", patterns)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Parallel()
			file, err := Read(path)
			if err == nil && rewrite {
				err = file.Rewrite(t.Context())
			}
			if err != nil {
				t.Fatal(err)
			}
			for _, c := range file.Cases {
				t.Run(c.Name, func(t *testing.T) {
					t.Parallel()
					if err := file.Check(t.Context(), c); err != nil {
						t.Error(err)
					}
				})
			}
		})
	}
}
