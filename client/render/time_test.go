package render

import (
	"testing"
	"time"
)

func TestParseTime(t *testing.T) {
	now := time.Date(2027, 2, 28, 15, 0, 0, 0, time.FixedZone("", 3600))
	for text, want := range map[string]string{
		"2027-03-01":                "2027-03-01T00:00:00+01:00",
		"2027-03-01 08:00":          "2027-03-01T08:00:00+01:00",
		"2027-03-01T08:00":          "2027-03-01T08:00:00+01:00",
		"2027-03-01 08:00:30":       "2027-03-01T08:00:30+01:00",
		"2027-03-01T08:00:30":       "2027-03-01T08:00:30+01:00",
		"2027-03-01T08:00:00-05:00": "2027-03-01T08:00:00-05:00",
		"15:01":                     "2027-02-28T15:01:00+01:00",
		"15:00":                     "2027-03-01T15:00:00+01:00",
		"8:00":                      "2027-03-01T08:00:00+01:00",
	} {
		if got, err := ParseTime(text, now); err != nil || got.Format(time.RFC3339) != want {
			t.Errorf("%q is %v (%v), want %s", text, got, err, want)
		}
	}
	for _, text := range []string{"", "noon", "24:00", "8", "2027-02-30", "0001-01-01", "03/01/2027", "2027-03-01 08:00 CET"} {
		if got, err := ParseTime(text, now); err == nil {
			t.Errorf("%q is taken for %v", text, got)
		}
	}
}
