package qmake

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestOnlyAWholeWordCallsMake(t *testing.T) {
	for line, want := range map[string]bool{
		"/usr/bin/make -C sub": true, "(cd sub&&/usr/bin/make)": true, `"/usr/bin/make" all`: true, "cd sub; qmake -inherit --": true,
		"/usr/bin/makeinfo a.texi": false, "echo make it": false, "cc -c qmake.c": false,
	} {
		if callsMake(line, "/usr/bin/make") != want {
			t.Errorf("%s: want %t", line, want)
		}
	}
}

func TestARecipesOwnRequest(t *testing.T) {
	for line, want := range map[string][]string{`SGE_RREQ="-l lic=1" cc -DA="b"`: {"-l", "lic=1"}, `cc -DA="b"`: nil} {
		if got := requestIn(line); !slices.Equal(got, want) {
			t.Errorf("%s: got %q", line, got)
		}
	}
}

func TestSlotsFollowTheHostFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "pe_hostfile")
	t.Setenv("PE_HOSTFILE", path)
	for text, want := range map[string]slots{"a 2 all.q@a UNDEFINED\nb 1 all.q@b UNDEFINED\n": {"a", "a", "b"}, "a\n": nil} {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := readSlots(); !slices.Equal(got, want) || (err != nil) != (want == nil) {
			t.Errorf("%q: got %q, %v", text, got, err)
		}
	}
}
