package mauicfg_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gridiron/client/torque/mauicfg"
	"gridiron/policy/config"
)

const sample = `# A site
SERVERHOST head
ADMIN1 root
QUEUETIMEWEIGHT[0] 2
fspolicy   PSDEDICATED   # as Maui ships it
FSUSERWEIGHT 10
BACKFILLPOLICY BESTFIT
SYSCFG[base] PLIST=
USERCFG[DEFAULT] MAXJOB = 4,8 MAXIJOB=2
GROUPCFG[staff] PRIORITY=-5 QLIST=hi:low \
    MAXNODES=3 FSTARGET=10.0+
CLASSCFG[long] MAXPROCPERUSER=many
NODECFG[N1] PARTITION=old
SRCFG[debug] HOSTLIST=^n[12]$|big PERIOD=DAY DAYS=Mon,Fri DEPTH=3
SRCFG[debug] USERLIST=ann RESOURCES=PROCS:2;MEM:512
SRCFG[debug] USERLIST=bob-
SRCFG[odd] PERIOD=FORTNIGHT TASKCOUNT=1
SRCFG[vague] USERLIST=ann
SRCFG[empty] TASKCOUNT=0 NODEFEATURES=[NONE]`

const carried = `FSUSERWEIGHT 10
QUEUETIMEWEIGHT 2
FSPOLICY PSDEDICATED
GROUPCFG[staff] PRIORITY=-5 QLIST=hi,low MAXNODE=3 FSTARGET=10.0+
SYSCFG[DEFAULT] PLIST=NONE
USERCFG[DEFAULT] MAXJOB=4,8
NODECFG[n1] PARTITION=old
SRCFG[debug] HOSTLIST=^n[12]$|big PERIOD=DAY DAYS=Mon,Fri USERLIST=ann,bob- RESOURCES=PROCS:2`

func read(t *testing.T, text string) (*mauicfg.File, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "maui.cfg")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return mauicfg.Read(path, strings.ToLower)
}

func written(f *mauicfg.File) string {
	var out strings.Builder
	mauicfg.Write(&out, f.Objects, false)
	return out.String()
}

func TestAFileIsCarriedOverHoweverItWasSaved(t *testing.T) {
	for _, text := range []string{sample, "\ufeff" + strings.ReplaceAll(sample, "\n", " \r\n"), strings.ReplaceAll(sample, " ", "\t") + "\n\n", carried} {
		f, err := read(t, text)
		if err != nil {
			t.Fatal(err)
		}
		if got := written(f); strings.Join(strings.Fields(got), " ") != strings.Join(strings.Fields(carried), " ") {
			t.Errorf("got\n%s", got)
		}
		site := config.Objects{}.With(config.Initial("head", "root"))
		if _, _, _, err := config.Validate(site, config.Objects{}.ChangesTo(f.Objects)); err != nil {
			t.Error(err)
		}
	}
}

func TestWhatIsLeftOutIsListedWithItsLine(t *testing.T) {
	f, _ := read(t, sample)
	want := []string{
		":2: SERVERHOST", ":3: ADMIN1: name managers", ":7: BACKFILLPOLICY", ":9: USERCFG[DEFAULT] MAXIJOB=2", ":12: CLASSCFG[long] MAXPROCPERUSER=many",
		":14: SRCFG[debug] DEPTH=3", ":15: SRCFG[debug] RESOURCES", ":17: SRCFG[odd] PERIOD", ":19: SRCFG[empty]: it names no nodes",
		":17: SRCFG[odd]: it is left out whole", ":18: SRCFG[vague]: it names no nodes",
	}
	if len(f.Omitted) != len(want) {
		t.Fatalf("left out: %q", f.Omitted)
	}
	for i, words := range want {
		if !strings.Contains(f.Omitted[i], "maui.cfg"+words) {
			t.Errorf("%q lacks %q", f.Omitted[i], words)
		}
	}
}

func TestAnotherKindOfFileIsRefused(t *testing.T) {
	if _, err := read(t, "create queue batch\nset server scheduling = True\n"); err == nil {
		t.Error("a qmgr script was taken for a maui.cfg")
	}
}
