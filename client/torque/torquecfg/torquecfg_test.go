package torquecfg

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func write(t *testing.T, name, text string) string {
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestEveryLineIsAccountedFor(t *testing.T) {
	const text = "SUBMITFILTER /opt/filter\n#QSUBSENDUID\n\nQSUBSLEEP = 2\nCLIENTRETRY\t-1\nDEFAULTCKPT interval=5\n" +
		"RERUNNABLEBYDEFAULT=False\nVALIDATEPATH FALSE\nQSUBSENDGROUPLIST\nSERVERHOST head\nSUBMITFLITER /x"
	for _, saved := range []string{text, "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n")} {
		c, err := Read(write(t, Name, saved))
		if err != nil || c.Filter != "/opt/filter" || c.Sleep != 2*time.Second || !c.AnyFolder || c.SendUID || !c.SendGroup {
			t.Fatalf("got %+v, %v", c, err)
		}
		got := ""
		for _, d := range c.Defaults {
			got += fmt.Sprintf("%d: -%c %s; ", d.Line, d.Letter, d.Value)
		}
		if got != "5: -b 300; 6: -c interval=5; 7: -r n; " {
			t.Error(got)
		}
		if len(c.Needless) != 1 || !strings.Contains(c.Needless[0], ":10: SERVERHOST") || len(c.Unknown) != 1 || !strings.Contains(c.Unknown[0], ":11: ") {
			t.Errorf("needless %q, unknown %q", c.Needless, c.Unknown)
		}
	}
}

func TestBadValuesNameTheirLine(t *testing.T) {
	for _, line := range []string{"SUBMITFILTER", "SUBMITFILTER filter", "QSUBSLEEP soon", "CLIENTRETRY", "A\rSUBMITFILTER /x"} {
		if _, err := Read(write(t, Name, "\n"+line)); !strings.Contains(fmt.Sprint(err), "torque.cfg:2: ") {
			t.Errorf("%q: %v", line, err)
		}
	}
}

func TestAFilterThatIsNamedBeatsOneInItsUsualPlace(t *testing.T) {
	usual := write(t, "qsub_filter", "")
	Filters = []string{usual + ".missing", usual}
	for text, want := range map[string]string{"": usual, "SUBMITFILTER /named": "/named"} {
		Folders = []string{t.TempDir(), filepath.Dir(write(t, Name, text))}
		if c, err := Load(); err != nil || c.Filter != want {
			t.Errorf("%q: got %q, %v", text, c.Filter, err)
		}
	}
}
