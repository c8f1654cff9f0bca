package render

import (
	"encoding/xml"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"gridiron/deploy/seeded"
)

func readBack(text string) (inner, attribute string, err error) {
	var element struct {
		Inner     string `xml:",chardata"`
		Attribute string `xml:"a,attr"`
	}
	err = xml.Unmarshal([]byte("<e a='"+EscapeXML(text)+"'>"+EscapeXML(text)+"</e>"), &element)
	return element.Inner, element.Attribute, err
}

func TestAnyBytesAreWellFormed(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		text := string(rapid.SliceOf(rapid.Byte()).Draw(t, "bytes")) + rapid.String().Draw(t, "runes") + "\uFFFF"
		if _, _, err := readBack(text); err != nil || strings.Contains(EscapeXML(text), "\n") {
			t.Fatalf("%q: %v", EscapeXML(text), err)
		}
	})
}

func TestTextSurvives(t *testing.T) {
	const text = "a <b> & 'c' \"d\"\r\n\té ]]>"
	if inner, attribute, err := readBack(text); inner != text || attribute != text {
		t.Errorf("%q, %q, %v", inner, attribute, err)
	}
}
