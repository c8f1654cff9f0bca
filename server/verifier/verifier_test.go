package verifier

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"gridiron/policy/config"
	"gridiron/policy/jsv"
	"gridiron/proto/pb"
)

// The script acts on the job's name, and gives its own process id and user as the account.
const script = `#!/bin/sh
while read -r verb name value; do
  case $verb:$name in
    START:) echo STARTED ;;
    PARAM:N) job=$value ;;
    BEGIN:)
      case $job in hang) sleep 1000 ;; die) exit 3 ;; esac
      echo "PARAM A $$ $(id -un) $LEAK"; echo RESULT STATE CORRECT
      [ "$job" != last ] || exit ;;
  esac
done
`

func setUp(t *testing.T) (*Verifier, *config.Hook, func(name string) (string, error)) {
	program := &config.Hook{Words: []string{filepath.Join(t.TempDir(), "verifier")}}
	if err := os.WriteFile(program.Words[0], []byte(script), 0o755); err != nil {
		t.Fatal(err)
	}
	v := &Verifier{Environment: []string{"PATH=/usr/bin:/bin"}, Timeout: time.Minute, Log: slog.New(slog.DiscardHandler)}
	t.Cleanup(v.Stop)
	return v, program, func(name string) (string, error) {
		request, err := v.Verify(t.Context(), *program, jsv.Submission{SubmitRequest: &pb.SubmitRequest{Spec: &pb.JobSpec{Name: []byte(name)}}})
		return request.GetSpec().GetAccount(), err
	}
}

func TestOneProcessServesUntilSomethingChanges(t *testing.T) {
	t.Setenv("LEAK", "leaked")
	_, program, verify := setUp(t)
	previous := ""
	expect := func(name string, fresh bool) {
		t.Helper()
		process, err := verify(name)
		if err != nil || (process != previous) != fresh || strings.Contains(process, "leaked") {
			t.Fatalf("%q after %q: %v", process, previous, err)
		}
		previous = process
	}
	expect("first", true)
	expect("last", false)
	expect("after its exit", true)
	if err := os.WriteFile(program.Words[0], []byte(script+"\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	expect("after an edit", true)
	program.Words = append(program.Words, "argument")
	expect("after a new setting", true)
}

func TestAFailureRefusesOnlyItsOwnJob(t *testing.T) {
	v, _, verify := setUp(t)
	for name, cause := range map[string]string{"die": "exit status 3", "hang": "no result within 50ms"} {
		if name == "hang" {
			v.Timeout = 50 * time.Millisecond
		}
		if _, err := verify(name); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: %v", name, err)
		}
		v.Timeout = time.Minute
		if _, err := verify("next"); err != nil {
			t.Errorf("after %s: %v", name, err)
		}
	}
}

func TestItRunsAsTheNamedUser(t *testing.T) {
	if os.Getuid() != 0 {
		t.Skip("needs root")
	}
	_, program, verify := setUp(t)
	if err := os.Chmod(filepath.Dir(filepath.Dir(program.Words[0])), 0o755); err != nil {
		t.Fatal(err)
	}
	program.User = "nobody"
	if account, err := verify("job"); err != nil || !strings.Contains(account, " nobody") {
		t.Error(account, err)
	}
}
