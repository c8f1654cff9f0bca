package shellword

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"gridiron/deploy/seeded"
)

func texts(words []Word) (texts []string) {
	for _, word := range words {
		texts = append(texts, word.Text)
	}
	return texts
}

func TestSplit(t *testing.T) {
	for line, want := range map[string][]string{
		`-o my\ job -N "a \"b\" \$c \d" 'e\'`:    {"-o", "my job", "-N", `a "b" $c \d`, `e\`},
		`-l feature=a|b;c -M <you@x> (d) &`:      {"-l", "feature=a|b;c", "-M", "<you@x>", "(d)", "&"},
		"-o ${A%%.*}$(id)`id` ~/* {a,b} $'x' ${": {"-o", "${A%%.*}$(id)`id`", "~/*", "{a,b}", "$x", "${"},
		"-N run#2 \\#3 '' # it's \xe9":           {"-N", "run#2", "#3", ""},
		"-N \xe9té\uF724 a\\;b\\\\;":             {"-N", "\xe9té\uF724", `a;b\;`},
	} {
		if words, err := Split(line); err != nil || !slices.Equal(texts(words), want) {
			t.Errorf("%s: got %q, %v", line, texts(words), err)
		}
	}
	if _, err := Split(`-N bob's`); !errors.Is(err, ErrOpenQuote) {
		t.Errorf("an open quote: %v", err)
	}
}

func TestAnyWordComesBackHoweverItIsQuoted(t *testing.T) {
	quotings := []func(string) string{
		func(piece string) string { return "'" + strings.ReplaceAll(piece, "'", `'\''`) + "'" },
		func(piece string) string { return `"` + strings.NewReplacer(`"`, `\"`, `\`, `\\`).Replace(piece) + `"` },
		func(piece string) string { return `\` + piece },
	}
	pieces := append(strings.Split("a #$`\"'\\|;<(){}[*!é\t", ""), "\xff")
	seeded.Check(t, func(t *rapid.T) {
		line, want := "", make([]string, rapid.IntRange(1, 4).Draw(t, "words"))
		for i := range want {
			for _, piece := range rapid.SliceOfN(rapid.SampledFrom(pieces), 1, 6).Draw(t, "word") {
				want[i] += piece
				line += quotings[rapid.IntRange(0, 2).Draw(t, "quoting")](piece)
			}
			line += " "
		}
		if words, err := Split(line); err != nil || !slices.Equal(texts(words), want) {
			t.Fatalf("%s: got %q, %v", line, texts(words), err)
		}
	})
}

func expand(text string) string {
	lookup := func(name string) string { return map[string]string{"ID": "17[3].head.org", "NAME": "Sim-a"}[name] }
	return ReplaceForms(text, func(f Form) string { return f.Expand(lookup) }, func(plain string) string { return plain })
}

func TestForms(t *testing.T) {
	for text, want := range map[string]string{
		"a-${ID%%.*}.${ID##*.}": "17[3].org", "a-${ID%.*}": "17[3].head", "a-${ID%%[*}": "17", "a-${ID%%\\[*}": "17", "a-${ID//./_}": "17[3]_head_org",
		"a-${ID:0:2}${NAME: -1}": "17a", "a-${NAME,,}${NAME^^}": "sim-aSIM-A", "a-${NONE:-$NAME}${NONE:+x}${ID:+.${NAME}}": "Sim-a.Sim-a",
	} {
		if got := expand(text); got != "a-"+want {
			t.Errorf("%s: got %s", text, got)
		}
	}
	for _, text := range []string{"${NONE:-$(id)}", "${NONE:-`id`}", "${NONE:-<(id)}", "${NONE:=x}", "${!ID}", "${ID@P}", "${ID%'}", "${ID%", "$ID ${ID}"} {
		if got := expand(text); got != text {
			t.Errorf("%s: got %s", text, got)
		}
	}
}

func TestNoFormReachesBeyondItsBraces(t *testing.T) {
	pieces := strings.Fields(`% %% # / // : - + ^ , [ ] [[:alpha:]] ! * ? \ " ' ~ 0 99 a $ID ${NAME} é ` + "\xff")
	seeded.Check(t, func(t *rapid.T) {
		text := "<${ID" + strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 1, 6).Draw(t, "operator"), "") + "}>"
		if got := expand(text); !strings.HasPrefix(got, "<") || !strings.HasSuffix(got, ">") {
			t.Fatalf("%s: got %s", text, got)
		}
	})
}
