package segment

import (
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"gridiron/deploy/seeded"
	"gridiron/proto/pb"
)

// The rows are drawn by reflection, so a field without a column fails here.
func TestRowsComeBackAsTheyWere(t *testing.T) {
	if fields := reflect.TypeFor[Row]().NumField(); fields != numberColumns+textColumns {
		t.Errorf("a row has %d fields, and %d columns", fields, numberColumns+textColumns)
	}
	seeded.Check(t, func(t *rapid.T) {
		rows := rapid.SliceOfN(rapid.Make[Row](), 0, 4).Draw(t, "rows")
		rows = slices.Concat(rows, rows, []Row{{}, {}})
		if back, err := Decode(nil, Encode(rows)); err != nil || !slices.Equal(back, rows) {
			t.Fatalf("got %v, %v", back, err)
		}
	})
}

func TestAMalformedSegmentIsRefused(t *testing.T) {
	whole := Encode([]Row{{Job: 1 << 40, Owner: "ann"}})
	for name, segment := range map[string]*pb.Segment{
		"cut short":      {Words: whole.Words, Rows: whole.Rows[:len(whole.Rows)-1]},
		"without words":  {Rows: whole.Rows},
		"unknown column": {Rows: []byte{0x80, 0x80, 0x80, 0x80, 1, 0}},
	} {
		if rows, err := Decode(nil, segment); err == nil {
			t.Errorf("%s: got %v", name, rows)
		}
	}
}
