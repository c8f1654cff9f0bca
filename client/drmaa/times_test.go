package drmaa

import (
	"testing"
	"time"

	"pgregory.net/rapid"

	_ "gridiron/deploy/seeded"
)

var noon = time.Date(2025, time.January, 31, 12, 0, 30, 0, time.UTC)

func TestAPartialTimeIsTheNextThatFits(t *testing.T) {
	for text, want := range map[string]string{
		"13:00":                   "2025-01-31 13:00:00",
		"12:00":                   "2025-01-31 12:00:00",
		"11:00:05":                "2025-02-01 11:00:05",
		"30 08:00":                "2025-03-30 08:00:00",
		"02/29 08:00":             "2028-02-29 08:00:00",
		"24/06/01 08:00":          "2024-06-01 08:00:00",
		"2030/01/02 03:04 -05:30": "2030-01-02 08:34:00",
	} {
		if got, err := parseMoment(text, noon); err != nil || got.UTC().Format(time.DateTime) != want {
			t.Errorf("%s: got %s, %v; want %s", text, got, err, want)
		}
	}
	for _, text := range []string{"", "noon", "24:00", "12:60", "32 10:00", "00 10:00", "13/01 10:00", "2025/02/29 10:00", "10:00 +15:00"} {
		if got, err := parseMoment(text, noon); err == nil {
			t.Errorf("%s: got %s", text, got)
		}
	}
}

func TestAWholeTimeIsReadAsItWasWritten(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		zone := time.FixedZone("", rapid.IntRange(-48, 56).Draw(t, "quarters")*15*60)
		want := time.Unix(rapid.Int64Range(0, 1<<33).Draw(t, "seconds"), 0).In(zone)
		if got, err := parseMoment(want.Format("2006/01/02 15:04:05 -07:00"), noon); err != nil || !got.Equal(want) {
			t.Fatalf("got %s, %v; want %s", got, err, want)
		}
	})
}

func TestSpans(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"90": 90 * time.Second, "2:30": 150 * time.Second, "100:00:00": 100 * time.Hour, "": 0, "0": 0, "-1": 0, "1:2:3:4": 0, "4000000000:0:0": 0,
	} {
		if got, err := parseSpan(text); got != want || (err == nil) != (want > 0) {
			t.Errorf("%q: got %s, %v", text, got, err)
		}
	}
}
