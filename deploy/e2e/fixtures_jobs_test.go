package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"gridiron/client/jsonview"
	"gridiron/client/render"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

// A set deploy/fixtures/jobs-*.tar.gz holds jobs of every kind as an earlier release stored them, some scripts of
// commands, and what that release printed for each script. deploy/fixtures/jobs has the sources.

func TestJobsOfEarlierReleases(t *testing.T) {
	sets, err := filepath.Glob("../fixtures/jobs-*.tar.gz")
	if len(sets) == 0 {
		t.Fatal("there are no fixtures", err)
	}
	// Each command makes a lone server's folder of the part.
	parts := map[string]string{
		"server":   "true",
		"backup":   "gridiron restore --exact --state server backup",
		"follower": "gridiron servers alone --exact --state server",
	}
	for _, set := range sets {
		for part, command := range parts {
			t.Run(strings.TrimSuffix(filepath.Base(set), ".tar.gz")+"/"+part, func(t *testing.T) {
				u := upgraded{newIdle(t)}
				u.run(`mkdir "$2/set"; tar -xzf "$1" --no-same-owner -C "$2/set"; cd "$2"; mv "set/$3"/* .; `+command, set, u.dir, part)
				u.checkJobs()
			})
		}
	}
}

func (u upgraded) checkJobs() {
	home := u.addAlice()
	u.serve()
	u.compare("show")
	u.checkHistory()
	if os.Getuid() != 0 {
		u.t.Log("only root can run the jobs, which are alice's")
		return
	}
	for _, node := range nodes {
		u.must(os.WriteFile(u.path(node+"/server-address"), []byte(u.address+":6460\n"), 0o600))
		u.redate(node + "/host.pem")
		u.must(u.start(node))
	}
	u.compare("run", home)

	made, err := os.Stat(u.path("numbers"))
	u.must(err)
	const day = 24 * time.Hour
	if time.Since(made.ModTime()) < 6*day {
		u.compare("within-a-week", home)
	}
	if time.Since(made.ModTime()) < 360*day {
		u.compare("within-a-year", home)
	}
}

// checkHistory holds history and report, which the earlier release lacked, against the records that it has left.
func (u upgraded) checkHistory() {
	var listing jsonview.Listing
	var history jsonview.History
	var report jsonview.Report
	u.must(errors.Join(
		json.Unmarshal([]byte(u.says(`qacct -j --json`)), &listing),
		json.Unmarshal([]byte(u.says(`gridiron history --user '*' --limit 0 --json`)), &history),
		json.Unmarshal([]byte(u.says(`gridiron report --since 2000-01 --until 2200-01 --json`)), &report)))
	runs := render.Filter(listing.Records, func(r jsonview.Record) bool { return r.Launch == "" })
	same(u.t, "runs", map[string]int{"qacct": len(runs), "report": int(report.Total.Runs)})
	compared := 0
	for _, job := range history.Jobs {
		if own := render.Filter(runs, func(r jsonview.Record) bool { return r.Job == job.Job }); job.Array == nil && job.ExitStatus != nil {
			last := own[len(own)-1]
			same(u.t, job.Name, map[string]string{
				"qacct":   fmt.Sprint(last.Name, last.ExitStatus, last.Ended, last.Usage.PeakMemoryBytes),
				"history": fmt.Sprint(job.Name, *job.ExitStatus, job.Ended, job.PeakMemoryBytes),
			})
			compared++
		}
	}
	if compared == 0 {
		u.t.Errorf("history lacks the jobs that had ended: %+v", history)
	}
}

// addAlice has the daemons' name service know the owner of the jobs, and returns her home folder.
func (u upgraded) addAlice() (home string) {
	getent, err := exec.LookPath("getent")
	home, bin := u.path("alice"), u.path("bin")
	script := fmt.Appendf(nil, `#!/bin/sh
case $* in
  '-- passwd alice' | '-- passwd 2001') echo 'alice:x:2001:2001::%s:/bin/sh' ;;
  '-- initgroups alice') echo 'alice 2100' ;;
  '-- group '*2001* | '-- group '*2100* | '-- group lab') printf '%%s\n' alice:x:2001: lab:x:2100:alice ;;
  *) exec '%s' "$@" ;;
esac
`, home, getent)
	u.must(errors.Join(err, os.Chmod(u.dir, 0o755), os.Mkdir(home, 0o755), os.Mkdir(bin, 0o755), os.WriteFile(filepath.Join(bin, "getent"), script, 0o755)))
	if os.Getuid() == 0 {
		u.must(os.Chown(home, 2001, 2001))
	}
	u.daemonEnv = []string{"PATH=" + bin + ":" + os.Getenv("PATH")}
	return home
}

// compare runs one of the set's scripts, and requires that it prints what it did under the earlier release.
func (u upgraded) compare(script string, args ...string) {
	u.t.Helper()
	printed := u.says(fmt.Sprint("timeout ", 2*patience.Seconds(), " set/", script, " ", strings.Join(args, " ")))
	u.must(errors.Join(
		os.WriteFile(u.path("then"), []byte(masked(u.read(u.path("expected/"+script)))), 0o600),
		os.WriteFile(u.path("today"), []byte(masked(printed)), 0o600)))
	if differences := u.says(`diff -U2 -F '^\$ \|^job_number\|^Job Id\|"job":' then today`); differences != "" {
		u.t.Errorf("%s prints something else today:\n%s", script, differences)
	}
}

// masked replaces what depends on the clock, on this machine or on chance.
func masked(output string) string {
	host, _ := os.Hostname() // on Linux it cannot fail
	// This comes on standard error, wherever the buffer of standard output happens to be cut.
	missing := regexp.MustCompile(`Following jobs do not exist: \n.*\n`)
	output = missing.ReplaceAllString(output, "") + strings.Join(missing.FindAllString(output, -1), "")
	for _, mask := range []struct{ pattern, replacement string }{
		{`([\d\]]\.|server = |SERVER=|^Server: )(?i:` + regexp.QuoteMeta(host) + `)\b`, "${1}head"},
		// These name the host and the user that run the server.
		{`^.* (submit_hosts|managers) \+?= .*\n`, ""},
		// Release 0.1.0 did not say which obstacles a job waits for.
		{`,\n +"binds": true$`, ""},
		// Release 0.1.0 kept all Grid Engine jobs out of a queue with acl_hosts. The list now admits those from its hosts.
		{`\{\s+"kind": "access",\s+"reason": "its access lists keep the job out",\s+"places": \[\s+"big@[^}]*\},\s+`, ""},
		{`big@node1 and 2 more: its access lists keep the job out; |^ +cannot run in big@.* its access lists keep the job out\n`, ""},
		{`("place_count": |and )1[034578]\b`, "${1}MANY"},
		// Release 0.1.0 set OMP_NUM_THREADS only from chunks, along with NCPUS. Now every job that shares its host has it.
		{`(NCPUS=.*\n.*\n)|^.*:OMP_NUM_THREADS=.*\n`, "$1"},
		// Release 0.1.0 left a Grid Engine job's h_rt out of these lines of tracejob. Such jobs are those in now.q.
		{`(  A    user=.* queue=now\.q .*)Resource_List\.walltime=\S+ `, "$1"},
		// These jobs are altered or routed after the upgrade, and so get their category as Grid Engine writes it.
		{`^((?:renamed|\w+_(?:altered|later|moved|routed|routed_on|virtual|partly|plain)) \d+ \w+ \d+ \d+ \d+  ).*`, "${1}CATEGORY"},
		{`^ +Walltime.Remaining = .*\n`, ""},
		{`(resources_used.walltime = ).*`, "${1}TIME"},
		{`^\S+ \S+( L +Not Running)`, "NOW$1"},
		{`\S+/spool/\d+/script$`, "SCRIPT"},
		{`(job killed: \w+) \d+`, "$1 USE"},
		{`it used \S+ of memory on node\d`, "it used MEMORY"},
	} {
		output = regexp.MustCompile("(?m)"+mask.pattern).ReplaceAllString(output, mask.replacement)
	}
	// Release 0.1.0 listed these in another order than Torque does.
	return regexp.MustCompile(`Variable_List = .*`).ReplaceAllStringFunc(output, func(line string) string {
		return strings.Join(slices.Sorted(strings.SplitSeq(line, ",")), ",")
	})
}
