package cli

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
)

func TestEachLine(t *testing.T) {
	t.Chdir(t.TempDir())
	for text, want := range map[string]string{
		"\uFEFF a \r\n\n\tb": "[a b] <nil>",
		"a\n\nbad\nc\n":      "[a bad] f:3: no good",
		"a\rb\r":             "[] f:1: a line ends in a carriage return alone; save the file with line feeds",
		"\xff\xfea\x00":      "[] f:1: the file is saved as UTF-16; save it as UTF-8",
		"\x1f\x8b\x08\x00":   "[] f:1: the file is compressed; unpack it with zcat",
		"a\n" + strings.Repeat("x", MaxLineLength+1): "[a] f:2: a line may have at most 1048576 bytes",
	} {
		if err := os.WriteFile("f", []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		var lines []string
		err := EachLine("f", func(line string) error {
			lines = append(lines, line)
			if line == "bad" {
				return errors.New("no good")
			}
			return nil
		})
		if got := fmt.Sprint(lines, " ", err); got != want {
			t.Errorf("%.20q gives %s, want %s", text, got, want)
		}
	}
}

func TestEachLineNamesAFileThatItCannotRead(t *testing.T) {
	t.Chdir(t.TempDir())
	for path, want := range map[string]string{"nosuch": "nosuch: No such file or directory", ".": ".: Is a directory"} {
		if err := EachLine(path, nil); err == nil || err.Error() != want {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
