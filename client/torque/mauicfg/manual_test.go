package mauicfg_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"gridiron/policy/config"
)

func TestManualHasEverySetting(t *testing.T) {
	manual, err := os.ReadFile("../../../docs/admin/maui-cfg.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, kind := range config.MauiKinds {
		for _, a := range config.Attributes(kind) {
			// The limits for each user and for each group are described once.
			if row := fmt.Sprintf("| `%s` | `%s` | %s |", a.Name, a.Default, a.Help); !strings.Contains(a.Name, "[") && !strings.Contains(string(manual), row) {
				t.Errorf("the manual lacks\n%s", row)
			}
		}
	}
}
