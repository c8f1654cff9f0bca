package resource_test

import (
	"fmt"
	"math"
	"testing"

	"pgregory.net/rapid"

	"gridiron/deploy/seeded"
	"gridiron/policy/resource"
)

func TestValuesAsPeopleWriteThem(t *testing.T) {
	for kind, values := range map[resource.Type]map[string]float64{
		resource.Time:   {"90": 90, "010": 10, "01:08:09": 4089, "48::": 172800, "0:90:00": 5400, "2:0:0:1": 172801, "infinity": math.Inf(1)},
		resource.Memory: {"1.5G": 3 << 29, "500k": 500_000, "8K": 8192, "10m": 1e7, "0": 0, "010": 10},
		resource.Int:    {"12": 12, "-3": -3, "4K": 4096, "2.0": 2},
		resource.Double: {"1.75": 1.75, ".5": 0.5},
		resource.Bool:   {"TRUE": 1, "false": 0, "1": 1},
	} {
		for text, want := range values {
			if got, err := kind.Parse(text); err != nil || got.Number != want {
				t.Errorf("%s = %v, %v; want %v", text, got.Number, err, want)
			}
		}
	}
}

func TestNonsenseIsRefused(t *testing.T) {
	for kind, texts := range map[resource.Type][]string{
		resource.Time:   {"", "::", "1:30", "soon", "-5", "1h", "99999999999999999999"},
		resource.Memory: {"", "1GB", "1X", "-1G", "G", "NaN", "0x10", "1,5G", "1e400"},
		resource.Int:    {"1.5", "many", "1_000"},
		resource.Bool:   {"maybe", "infinity"},
	} {
		for _, text := range texts {
			if got, err := kind.Parse(text); err == nil {
				t.Errorf("%q was read as %v", text, got.Number)
			}
		}
	}
}

func TestTimesAndSizesReadBackAsWritten(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		h, m, s := rapid.IntRange(0, 9999).Draw(t, "h"), rapid.IntRange(0, 99).Draw(t, "m"), rapid.IntRange(0, 99).Draw(t, "s")
		want := float64(h*3600 + m*60 + s)
		for _, text := range []string{fmt.Sprintf("%02d:%02d:%02d", h, m, s), resource.Time.Format(want)} {
			if got, err := resource.Time.Parse(text); err != nil || got.Number != want {
				t.Fatalf("%s = %v, %v; want %v", text, got.Number, err, want)
			}
		}
		size := float64(rapid.Int64Range(0, 1<<50).Draw(t, "size"))
		if got, err := resource.Memory.Parse(resource.Memory.Format(size)); err != nil || math.Abs(got.Number-size) > size/1000+1 {
			t.Fatalf("%v came back as %v, %v", size, got.Number, err)
		}
	})
}

func FuzzRequest(f *testing.F) {
	for _, text := range []string{"1.5G", "48::", "TRUE", "!(a|b*)&[!c]", "1e9", "infinity"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for kind := resource.Int; kind <= resource.Host; kind++ {
			definition := resource.Definition{Name: "r", Type: kind, Relation: resource.AtMost}
			request, err := definition.Request(text)
			if err != nil {
				continue
			}
			if met := request.MetBy(request.Value); kind.Numeric() && !met {
				t.Errorf("%q, read as %v, is not met by itself", text, request.Number)
			}
			if (kind == resource.Time || kind == resource.Memory) && request.Number < 0 {
				t.Errorf("%q is negative", text)
			}
		}
	})
}

// Grid Engine 8.1.9 reads these requests so.
func TestAJobMayWriteAnyFormOfNumber(t *testing.T) {
	for kind, values := range map[resource.Type]map[string]float64{
		resource.Time:   {"3600.7": 3601, "1e+05": 1e5, "1.5:00:00": 5400, "1:30:00.000": 5400, "::": 0, "30m": 3e7, "true": 1},
		resource.Memory: {"1e+09": 1e9, "4.0G": 4 << 30, "4G/core": 4 << 30, "1e+16": 1 << 53, "inf": math.Inf(1)},
		resource.Int:    {"TRUE": 1, "false": 0, "2.5": 2.5, "0x10": 16, "0:0:5": 5},
		resource.Bool:   {"1.0": 1},
	} {
		for text, want := range values {
			if got, err := (&resource.Definition{Type: kind}).Request(text); err != nil || got.Number != want {
				t.Errorf("%s = %v, %v; want %v", text, got.Number, err, want)
			}
		}
	}
	for _, text := range []string{"", "1:30", "24h", "4GB", "-5", "NaN", "1e400", "yes", "1:x:0"} {
		if got, err := resource.Time.ParseLoosely(text); err == nil {
			t.Errorf("%q was read as %v", text, got.Number)
		}
	}
	if got, _ := (&resource.Definition{HasIDs: true}).Request("0.5"); got.Number != 1 {
		t.Errorf("half an id was read as %v", got.Number)
	}
}
