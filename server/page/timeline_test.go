package page

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"gridiron/server/summary"
)

func TestKeepsMeansOfABoundedPastAcrossARestart(t *testing.T) {
	path, hour, now := filepath.Join(t.TempDir(), "timeline.json"), Spans[0], time.Unix(0, 0)
	past, err := OpenTimeline(path)
	if err != nil {
		t.Fatal(err)
	}
	for range 2 * Steps {
		now = now.Add(hour.Step())
		past.Add(now, summary.Utilization{Used: 2})
		past.Add(now.Add(time.Second), summary.Utilization{Used: 5})
	}
	if err := past.Save(); err != nil {
		t.Fatal(err)
	}
	past, err = OpenTimeline(path)
	if line := past.Line(hour); err != nil || len(line) != Steps || line[0].Used != 3.5 {
		t.Fatalf("%v: %v", err, line)
	}
	past.Add(now.Add(-hour.Length/2), summary.Utilization{})
	if points := len(past.Line(hour)); points != Steps/2 {
		t.Errorf("with the clock set back by half an hour, %d points are left", points)
	}
}

func TestDamagedFileIsReportedAndReplaced(t *testing.T) {
	path := filepath.Join(t.TempDir(), "timeline.json")
	if err := os.WriteFile(path, []byte(`{"hour":[{"Ti`), 0o600); err != nil {
		t.Fatal(err)
	}
	past, err := OpenTimeline(path)
	if err == nil {
		t.Error("no error")
	}
	past.Add(time.Now(), summary.Utilization{Used: 1})
	if err := past.Save(); err != nil {
		t.Fatal(err)
	}
	past, err = OpenTimeline(path)
	if err != nil || len(past.Line(Spans[0])) != 1 {
		t.Errorf("afterwards: %v", err)
	}
}
