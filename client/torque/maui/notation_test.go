package maui

import (
	"testing"
	"time"

	"pgregory.net/rapid"

	"gridiron/deploy/seeded"
)

func TestSpansAreWrittenAsMauiDoes(t *testing.T) {
	for seconds, want := range map[time.Duration]string{0: "00:00:00", 1715: "00:28:35", 3600: "1:00:00", 86399: "23:59:59", 86400: "1:00:00:00", -88: "-00:01:28"} {
		if got := span(seconds * time.Second); got != want {
			t.Errorf("%d s: got %s, want %s", seconds, got, want)
		}
	}
}

func TestSpansAndTimesAreReadBack(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		now := time.Unix(rapid.Int64Range(1.7e9, 2e9).Draw(t, "now"), 0)
		d := time.Duration(rapid.Int64Range(0, 1e8).Draw(t, "seconds")) * time.Second
		for _, text := range []string{"+" + span(d), now.Add(d).Format("15:04:05_01/02/06"), now.Add(d).Format("15:4:5_1/2/2006")} {
			if got, err := parseTime(text, now); err != nil || got.Format(time.DateTime) != now.Add(d).Format(time.DateTime) {
				t.Fatalf("%s gives %v, %v", text, got, err)
			}
		}
	})
}

func TestWhatATimeLeavesOutIsTodays(t *testing.T) {
	now := time.Date(2027, 3, 4, 5, 6, 7, 0, time.Local)
	for text, want := range map[string]string{
		"14": "2027-03-04 14:00:00", "14:30_6": "2027-06-04 14:30:00", "8:00_06/20": "2027-06-20 08:00:00", "_1/2/28": "2028-01-02 00:00:00",
		"": "", "25:00": "", "1:2:3:4": "", "8_2/30": "", "8_1/2/3/4": "", "8_": "", "+": "", "+1h": "", "+99999999999": "", "noon": "",
	} {
		if got, err := parseTime(text, now); (err != nil) != (want == "") || err == nil && got.Format(time.DateTime) != want {
			t.Errorf("%q gives %v, %v", text, got, err)
		}
	}
}
