package directive_test

import (
	"fmt"
	"strings"
	"testing"
	"unicode"

	"pgregory.net/rapid"

	"gridiron/client/torque/directive"
	"gridiron/deploy/seeded"
)

func read(line string) string {
	var all []string
	for _, text := range directive.Split(line) {
		d, err := directive.Parse(text)
		if err != nil {
			return err.Error()
		}
		all = append(all, fmt.Sprint(d.Verb, " ", directive.Nouns[d.Kind], " ", d.Names, d.Assignments))
	}
	return strings.Join(all, "; ")
}

func TestForms(t *testing.T) {
	for line, want := range map[string]string{
		"p s;l Q a, b x y # why":                    "print server [] []; list queue [a b] [{x 0 } {y 0 }]",
		"s s managers+=a@b,c@d":                     "set server [] [{managers 2 a@b,c@d}]",
		"s q a resources_default.nodes=1:ppn=2":     "set queue [a] [{resources_default.nodes 1 1:ppn=2}]",
		"c n a np=2,properties=x,y gpus -= 1":       "create node [a] [{np 1 2} {properties 1 x,y} {gpus 3 1}]",
		`s n a note = "a; b # c, d=e", np=1;q`:      "set node [a] [{note 1 a; b # c, d=e} {np 1 1}]; quit  [] []",
		"set node a status += uname=Linux a #1 SMP": "set node [a] [{status 2 uname=Linux a}]",
		"# only a remark; set nothing":              "",
		"frob":                                      "Illegal operation: frob",
		"set queue a":                               "Syntax error - write ATTRIBUTE = VALUE",
		"set queue a b =":                           "Syntax error - b has no value",
		`set node a note = "open`:                   "Syntax error - the value of note lacks its closing quote",
		"delete server":                             "Syntax error - cannot delete the server",
		"unset queue a b=1":                         "Syntax error - unset takes no values",
	} {
		if got := read(line); got != want {
			t.Errorf("%s\n got %s\nwant %s", line, got, want)
		}
	}
}

func TestQuotedTextComesBack(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		text := rapid.StringOfN(rapid.OneOf(rapid.SampledFrom([]rune(` "'#;,=\+-a`)), rapid.RuneFrom(nil, unicode.L)), 1, 20, -1).Draw(t, "text")
		var lines, got strings.Builder
		for _, piece := range directive.Quote(text) {
			fmt.Fprintln(&lines, "set node a note +=", piece)
		}
		err := directive.Scan("input", strings.NewReader(lines.String()), func(_ int, line string) error {
			d, err := directive.Parse(directive.Split(line)[0])
			if err == nil {
				got.WriteString(d.Assignments[0].Value)
			}
			return err
		})
		if err != nil || got.String() != text {
			t.Fatalf("%s gave %q, %v", &lines, &got, err)
		}
	})
}

func TestAnyLineIsReadOrRefused(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		words := rapid.SliceOf(rapid.SampledFrom([]string{"s ", "c ", "q ", "n ", "a", "=", "+=", `"`, "'", ",", ";", "#", " ", "\n", "\xff"}))
		for _, text := range directive.Split(strings.Join(words.Draw(t, "words"), "")) {
			if d, err := directive.Parse(text); err == nil && d.Verb == directive.Set && len(d.Assignments) == 0 {
				t.Fatalf("%q sets nothing, and passed", text)
			}
		}
	})
}

func TestEveryKindOfLineEndGivesTheSameDirectives(t *testing.T) {
	for _, end := range []string{"\n", "\r\n", "\r\r\n", "\r"} {
		var got []string
		text := strings.ReplaceAll("# Queues\ncreate queue \\\nlong\n\nset queue long enabled = true # now\n", "\n", end)
		err := directive.Scan("input", strings.NewReader(text), func(number int, line string) error {
			for _, text := range directive.Split(line) {
				got = append(got, fmt.Sprint(number, " ", text))
			}
			return nil
		})
		if want := "3 create queue long|5 set queue long enabled = true"; err != nil || strings.Join(got, "|") != want {
			t.Errorf("%q gives %q, %v", end, got, err)
		}
		// This is how qmgr -c reads its text.
		if got := directive.Split("# Queues" + end + "list queue" + end); len(got) != 1 || got[0] != "list queue" {
			t.Errorf("%q in one piece gives %q", end, got)
		}
	}
}
