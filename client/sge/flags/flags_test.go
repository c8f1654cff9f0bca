package flags

import (
	"errors"
	"slices"
	"strings"
	"testing"
)

func recording(seen *[]string) Command {
	note := func(name string) func(string) error {
		return func(argument string) error {
			*seen = append(*seen, name+"="+argument)
			return nil
		}
	}
	return Command{
		Name: "qtry",
		Options: []Option{
			{Name: "-f", Help: "be full", Apply: note("f")},
			{Name: "-u", Argument: "users", Help: "whose", Apply: note("u")},
			{Name: "-j", Argument: "[jobs]", Help: "which", Apply: note("j")},
		},
		Operands: Option{Argument: "word...", Help: "the rest", Apply: note("word")},
	}
}

func TestParse(t *testing.T) {
	for _, c := range []struct {
		line, want string
		err        error
	}{
		{"-f 1 -u ann 2", "f= word=1 u=ann word=2", nil},
		{"-j -f -j 7 -j", "j= f= j=7 j=", nil},
		{"-u -f", "u=-f", nil},
		{"-f -u", "f=", ErrNoArgument},
		{"-x -f", "", ErrUnknown},
		{"-f -help -x", "f=", ErrHelp},
	} {
		var seen []string
		err := recording(&seen).Parse(strings.Fields(c.line))
		if !errors.Is(err, c.err) || !slices.Equal(seen, strings.Fields(c.want)) {
			t.Errorf("%s: got %q, %v; want %q, %v", c.line, seen, err, c.want, c.err)
		}
	}
}

func TestStrayWordsAreRefused(t *testing.T) {
	if err := (Command{}).Parse([]string{"7"}); !errors.Is(err, ErrStray) {
		t.Errorf("got %v", err)
	}
}

func TestUsageStartsAsToolsExpect(t *testing.T) {
	usage := recording(nil).Usage()
	if !strings.HasPrefix(usage, "SGE 8.1.9\nusage: qtry [options] word...\n") || !strings.Contains(usage, "[-j [jobs]]") {
		t.Error(usage)
	}
}
