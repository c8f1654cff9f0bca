package script

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"gridiron/deploy/seeded"
)

const limit = 1 << 20

func read(t interface{ Fatal(...any) }, content string) *File {
	file, err := Read("job.sh", strings.NewReader(content), limit)
	if err != nil {
		t.Fatal(err)
	}
	return file
}

func windows(text string) string { return "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n") }

func texts(line Line) (words []string) {
	for _, word := range line.Words {
		words = append(words, word.Text)
	}
	return words
}

func TestCleaning(t *testing.T) {
	const (
		unpack = "#!/bin/sh\nsed '1,/^__DATA__$/d' \"$0\" | tar x\nexit 0\n__DATA__\n"
		data   = "name,age\r\n\x89PNG\r\n\x1a\n\x00\r\n#$ -bogus\r\n\xff"
		csv    = "#!/bin/sh\ncat >a.csv <<'END'\na,b\r\nEND\n"
	)
	for name, c := range map[string]struct{ saved, want string }{
		"Windows":                 {windows("#!/bin/sh\necho hi\n"), "#!/bin/sh\necho hi\n"},
		"converted twice":         {"a\r\r\nb\r\r\n", "a\nb\n"},
		"old Mac":                 {"a\rb\r", "a\nb\n"},
		"mixed":                   {"a\nb\r\nc\n", "a\nb\nc\n"},
		"no last newline":         {"a\nb", "a\nb\n"},
		"return inside a line":    {"printf 'a\rb'\n", "printf 'a\rb'\n"},
		"Unix here-document":      {csv + "true\r\n", csv + "true\n"},
		"Windows here-document":   {windows("cat <<END\na\nEND\n"), "cat <<END\na\nEND\n"},
		"Unix archive":            {"#!/bin/sh\n# by Bill\r\n" + unpack + data, "#!/bin/sh\n# by Bill\r\n" + unpack + data},
		"Windows archive":         {windows(unpack) + data, unpack + data},
		"archive without an exit": {windows("a\nb\n") + "\x1f\x8b\x00\r\n", "a\nb\n\x1f\x8b\x00\r\n"},
	} {
		file := read(t, c.saved)
		if string(file.Content) != c.want {
			t.Errorf("%s: got %q, want %q", name, file.Content, c.want)
		}
		if lines, err := file.Directives("#$"); len(lines) > 0 || err != nil {
			t.Errorf("%s: found directives %v, %v", name, lines, err)
		}
	}
}

type endless struct{ given int }

func (e *endless) Read(buffer []byte) (int, error) {
	e.given += len(buffer)
	return len(buffer), nil
}

func TestRefusedFiles(t *testing.T) {
	var input endless
	if _, err := Read("big", &input, limit); err == nil || !strings.Contains(err.Error(), "limit of 1 MB") || input.given > limit+1 {
		t.Errorf("endless input: %v after %d bytes", err, input.given)
	}
	if _, err := Read("a.out", strings.NewReader("\x7fELF\x02\x00\n"), limit); !errors.Is(err, ErrBinary) {
		t.Errorf("a program: %v", err)
	}
	if _, err := Read("wide", strings.NewReader("\xff\xfe#\x00"), limit); err == nil || !strings.Contains(err.Error(), "UTF-16") {
		t.Errorf("UTF-16: %v", err)
	}
}

func TestWords(t *testing.T) {
	for line, want := range map[string][]string{
		"#$-cwd":                         {"-cwd"},
		"#$\t-N\ta  # it's – “mine”\xe9": {"-N", "a"},
		`#$ -o "a b" -e 'c "d"'`:         {"-o", "a b", "-e", `c "d"`},
		`#$ -o "a#b" -N c#d`:             {"-o", "a#b", "-N", "c"},
		`#$ -C "" -o 1990–91\n`:          {"-C", "", "-o", `1990–91\n`},
		"#$ -o 'a\u00A0b' -N \xe9t\xe9":  {"-o", "a\u00A0b", "-N", "\xe9t\xe9"},
	} {
		lines, err := read(t, "true\n #$ -h\n##$ -h\n#$\n"+line).Directives("#$")
		if err != nil || len(lines) != 1 || lines[0].Line != 5 || !slices.Equal(texts(lines[0]), want) {
			t.Errorf("%q: got %v, %v", line, lines, err)
		}
	}
}

func TestMistakesNameFileAndLine(t *testing.T) {
	for line, cause := range map[string]string{
		"#$ –N a": "long dash", "#$—N a": "long dash", "#$ −N a": "long dash", "#$ \x96N a": "long dash",
		"#$\u00A0-N a": "no-break space", "#$ -N\xa0a": "no-break space", "#$ -N a\u200B": "invisible",
		"#$ -N “a”": "curly quote", "#$ -N \x93a\x94": "curly quote",
	} {
		_, err := read(t, "#!/bin/sh\n"+line).Directives("#$")
		if err == nil || !strings.HasPrefix(err.Error(), "job.sh:2: ") || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q: got %v, want %s", line, err, cause)
		}
	}
}

func TestQuotedWordsComeBackHoweverTheFileIsSaved(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		want := rapid.SliceOfN(rapid.StringMatching(`[a-z#$\\ \t'–“é,=-]*`), 1, 6).Draw(t, "words")
		text := "#!/bin/sh\n#$"
		for _, word := range want {
			text += rapid.StringMatching(`[ \t]+`).Draw(t, "gap") + `"` + word + `"`
		}
		text += rapid.SampledFrom([]string{"", " ", " # it's", "\t#\xe9"}).Draw(t, "end") + "\n"
		for _, saved := range []string{text, windows(text), strings.TrimSuffix(text, "\n")} {
			file := read(t, saved)
			lines, err := file.Directives("#$")
			if err != nil || len(lines) != 1 || !slices.Equal(texts(lines[0]), want) || string(file.Content) != text {
				t.Fatalf("%q gave %v, %v", saved, lines, err)
			}
		}
	})
}

func TestPayloadIsUntouched(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		const header = "#!/bin/sh\ntail -n +4 $0 | gunzip\nexit\n"
		pieces := rapid.SliceOf(rapid.SampledFrom([]string{"\r\n", "\n", "\r", "x", "#$ –", "\xff", "\x00"})).Draw(t, "payload")
		payload := strings.Join(pieces, "") + "\x00\r\n"
		if got := read(t, windows(header)+payload).Content; !bytes.Equal(got, []byte(header+payload)) {
			t.Fatalf("got %q", got)
		}
	})
}

func TestAnOpenQuoteEndsWithTheLine(t *testing.T) {
	for line, want := range map[string]string{"#$ -N bob's": "bobs", `#$ -N "a b  # remark`: "a b", `#$ -N a"`: "a"} {
		file, err := Read("job.sh", strings.NewReader(line), 100)
		if err != nil {
			t.Fatal(err)
		}
		if lines, err := file.Directives("#$"); err != nil || len(lines[0].Words) != 2 || lines[0].Words[1].Text != want {
			t.Errorf("%s: got %v, %v", line, lines, err)
		}
	}
}
