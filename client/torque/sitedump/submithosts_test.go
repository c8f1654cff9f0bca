package sitedump

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestTorqueCfgIsNeverPassedOverInSilence(t *testing.T) {
	dir, without, with := t.TempDir(), new(Plan), new(Plan)
	if err := without.noteSubmitHosts(dir); err != nil || !strings.Contains(fmt.Sprint(without.Notes), "submit filter") {
		t.Errorf("without the file: %q, %v", without.Notes, err)
	}
	if err := os.WriteFile(filepath.Join(dir, "torque.cfg"), []byte("SUBMITFILTER /opt/filter\nSERVERHOST head\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	err := with.noteSubmitHosts(dir)
	if err != nil || !strings.Contains(fmt.Sprint(with.Notes), "/opt/filter") || !strings.Contains(fmt.Sprint(with.Omitted), "torque.cfg:2: SERVERHOST") {
		t.Errorf("with the file: %q, %q, %v", with.Notes, with.Omitted, err)
	}
}
