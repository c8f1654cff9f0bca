package procwatch

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gridiron/policy/explain"
	"gridiron/proto/pb"
)

// ownFiles are those of a run that has no output files.
type ownFiles struct{}

func (ownFiles) Open(path string) (*os.File, error) { return os.Open(path) }

func (ownFiles) Outputs() []string { return nil }

// launch runs a script in a shell that is called mpirun. Each process waits for a file, so that a Watcher that polls sees it.
func (b *fixture) launch(script, redirection string) {
	const gate = "until [ -e go ]; do sleep 0.01; done\n"
	for name, text := range map[string]string{"ranks": script, "solver": "#!/bin/sh\n" + gate + "exit $1"} {
		if err := os.WriteFile(filepath.Join(b.dir, name), []byte(text), 0o755); err != nil {
			b.Fatal(err)
		}
	}
	b.start("ln -s /bin/sh mpirun; ./mpirun ranks " + redirection + "; exec sleep 999")
	for len(b.Processes()) == 0 || b.Health().Ranks == 0 {
		select {
		case death := <-b.deaths:
			b.Fatalf("too early: %+v", death)
		default:
		}
	}
	if err := os.WriteFile(filepath.Join(b.dir, "go"), nil, 0o644); err != nil {
		b.Fatal(err)
	}
}

func TestARankAndItsLauncherThatExitWithAnErrorAreSeen(t *testing.T) {
	ways(t, func(b *fixture) {
		b.launch("PMI_RANK=5 ./solver 3; sh -c 'exit 9'; exit 4", "")
		for _, want := range []string{"rank 5 (solver) on  exited with status 3", "mpirun on  exited with status 4"} {
			if got := explain.DescribeCrash(b.nextDeath().Crash); got != want {
				b.Fatalf("got %q, want %q", got, want)
			}
		}
	})
}

const notAccessible = `mpirun was unable to launch the specified application as it could not
access an executable:

   Executable: ./my solver
   Node: node2

while attempting to start process rank 4.
`

func TestOnlyWhatThisLauncherHasWrittenIsRead(t *testing.T) {
	b := newFixture(t, openPerfEvents, nil)
	for name, text := range map[string]string{"log": strings.Replace(notAccessible, "node2", "earlier", 1), "message": notAccessible} {
		if err := os.WriteFile(filepath.Join(b.dir, name), []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	b.launch("PMI_RANK=0 ./solver 0; cat message >&2; exit 183", "2>>log")
	death := b.nextDeath()
	// A scan may have read the message while the launcher lived.
	if crash := cmp.Or(death.FailedStart(ownFiles{}), death.Crash); crash.GetHost() != "node2" || crash.GetRank() != 4 || string(crash.Program) != "./my solver" {
		t.Errorf("got %v", crash)
	}
}

func TestTheMessagesOfLaunchersThatCouldNotStartARank(t *testing.T) {
	for message, want := range map[string]string{
		notAccessible: "rank 4 (./my solver) on node2 could not start: the launcher could not find or execute the program",
		"[proxy:0:1@node2] HYDU_create_process (utils/launch/launch.c:73): execvp error on file ./a (Permission denied)\n": "./a on node2 could not start: Permission denied",
		"the solver was unable to converge\nNode: 7\n":                                                                     "",
	} {
		got := ""
		if crash := parseFailedStart(message); crash.GetKind() == pb.Crash_KIND_NOT_STARTED {
			got = explain.DescribeCrash(crash)
		}
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAFileThatIsNoLibraryHasNoEntryPoints(t *testing.T) {
	program, err := os.ReadFile("/bin/sh")
	if err != nil {
		t.Fatal(err)
	}
	for _, size := range []int{0, 10, 100, len(program) / 2, len(program)} {
		if got := readEntryPoints(strings.NewReader(string(program[:size]))); got != (entryPoints{}) {
			t.Errorf("%d bytes give %v", size, got)
		}
	}
}
