package pbs

import (
	"testing"
	"time"
)

func TestStartTimeIsTheNextSuch(t *testing.T) {
	now := time.Date(2025, 1, 31, 12, 0, 30, 0, time.UTC)
	for value, want := range map[string]string{
		"1200": "2025-01-31 12:00:00", "1159.59": "2025-02-01 11:59:59", "310100": "2025-01-31 01:00:00", "300100": "2025-03-30 01:00:00",
		"02290100": "2028-02-29 01:00:00", "2001010000": "2020-01-01 00:00:00", "199901010000": "1999-01-01 00:00:00",
		"": "", "120": "", "2400": "", "1200.": "", "12:00": "", "20250101000000": "",
	} {
		if got, err := ParseTime(value, now); (err == nil) != (want != "") || err == nil && got.Format(time.DateTime) != want {
			t.Errorf("%q: got %v, %v; want %s", value, got, err, want)
		}
	}
}
