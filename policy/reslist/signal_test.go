package reslist

import (
	"fmt"
	"testing"
)

func TestTheSignalBeforeTheWalltime(t *testing.T) {
	for text, want := range map[string]string{
		"15@120": "15 2m0s", "SIGUSR1@600": "10 10m0s", "usr2@1:00:05": "12 1h0m5s", "@5:00": "15 5m0s", "HUP": "1 1m0s", "32@0": "32 0s",
		"0@5": `"0" is not a signal`, "65@5": `"65" is not a signal`, "SOON@5": `"SOON" is not a signal`, "INT@5m": "write a time as [[HH:]MM:]SS",
	} {
		entry, err := Translate(Signal, text)
		if err != nil {
			t.Fatal(err)
		}
		warning, err := List{entry}.TimeWarning()
		got := fmt.Sprint(warning.GetSignal(), warning.GetBefore().AsDuration())
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("signal=%s gives %q, want %q", text, got, want)
		}
	}
}
