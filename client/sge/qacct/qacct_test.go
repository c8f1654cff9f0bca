package qacct

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"gridiron/client/cli"
	"gridiron/client/jsonview"
	"gridiron/execd/host/hostfs"
)

// Grid Engine 8.1.9 wrote this file.
const classic = "testdata/accounting"

func qacct(file, line string) (stdout, stderr string, status int) {
	var out, complaints strings.Builder
	status = run(append([]string{"-f", file}, strings.Fields(line)...), &out, &complaints)
	return out.String(), complaints.String(), status
}

func jobsIn(listing string) string {
	var jobs []string
	for _, match := range regexp.MustCompile(`(?m)^jobnumber +(\d+)`).FindAllStringSubmatch(listing, -1) {
		jobs = append(jobs, match[1])
	}
	return strings.Join(jobs, " ")
}

func TestSelection(t *testing.T) {
	stamp := func(unix int64) string { return time.Unix(unix, 0).Format("200601021504.05") }
	const day = 24 * 60 * 60
	for line, want := range map[string]string{
		"-j 7":                                   "7 7 7",
		"-j 7 -m":                                "7",
		"-j md*":                                 "7 7 8 7",
		"-j align -t 2-4:2":                      "2 2",
		"-j 2.3":                                 "2",
		"-j -u bob -q short.q":                   "6",
		"-j -q *@node2 -o alice":                 "7",
		"-j -q *@node[12] -h *1":                 "1 7",
		"-j -h NODE6":                            "5",
		"-j -A grant-17":                         "3",
		"-j -pe smp -slots 8":                    "4",
		"-j -g bob -P catalysis":                 "",
		"-j -D biology -pe NONE":                 "2 2 2 2 6",
		"-j -ar 1":                               "",
		"-j -b " + stamp(1798709641):             "7 7 7",
		"-j -E -e " + stamp(1798709640):          "3 2",
		"-j -d 1 -e " + stamp(1798709641+day):    "7 7 7",
		"-j -E -d 1 -b " + stamp(1798709639-day): "3",
	} {
		if out, complaint, status := qacct(classic, line); jobsIn(out) != want || status != 0 {
			t.Errorf("%s: got jobs %q, status %d, %s; want %q", line, jobsIn(out), status, complaint, want)
		}
	}
}

func TestRefusals(t *testing.T) {
	for line, want := range map[string]string{
		"-j 99":         "error: job id 99 not found\n",
		"-j 0":          "error: job id 0 not found\n",
		"-j nosuch":     "error: job name nosuch not found\n",
		"-j 2 -t 6":     "error: Job-array tasks 2.6-6:1 not found\n",
		"-j align -t 9": "error: Job-array tasks \"align\".9-9:1 not found\n",
		"-t 1":          "error: -t needs -j\n",
		"-d x":          "error: \"-d\": \"x\" is not a whole number\nusage: qacct [options]; see qacct -help\n",
		"-f /nosuch":    "error: /nosuch: No such file or directory\n",

		"-b 01010000 -e 02010000 -d 1": "error: give at most two of -b, -e and -d\n",
	} {
		if out, complaint, status := qacct(classic, line); out != "" || complaint != want || status != 1 {
			t.Errorf("%s: got %q, %q, status %d", line, out, complaint, status)
		}
	}
}

// These lines are Grid Engine's for the same file.
func TestLayout(t *testing.T) {
	for line, wanted := range map[string][]string{
		"": {
			"Total System Usage\n    WALLCLOCK         UTIME         STIME           CPU             MEMORY                 IO                IOW\n" +
				strings.Repeat("=", 112) + "\n           20         0.281         0.241         0.522              0.000              0.001              0.000\n",
		},
		"-g -o -P -D -pe -slots -q -h -ar": {
			"HOST  CLUSTER QUEUE GROUP OWNER PROJECT   DEPARTMENT PE   SLOTS AR        WALLCLOCK  ",
			"\nnode1 all.q         alice alice catalysis chemistry  mpi     20     0             2         0.132 ",
		},
		"-j 6":    {"\nfailed       37  : qmaster enforced h_rt, h_cpu, or h_vmem limit\nexit_status  137                  (Killed)\nru_wallclock 2s\n"},
		"-j 7 -m": {"\ntaskid       undefined\n", "\nfailed       0    \n", "\ncpu          0.215s\nmem          55.575KBs\nio           775.946KB\niow          0.000s\nmaxvmem      19.508MB\n"},
	} {
		out, _, _ := qacct(classic, line)
		for _, want := range wanted {
			if !strings.Contains(out, want) {
				t.Errorf("%s: no %q in:\n%s", line, want, out)
			}
		}
	}
}

func TestJSON(t *testing.T) {
	var document struct {
		Totals  []jsonview.Total
		Endings []jsonview.Record
	}
	for _, line := range []string{"--json -j md-summed", "--json -o -A sge"} {
		out, _, _ := qacct(classic, line)
		if err := json.Unmarshal([]byte(out), &document); err != nil {
			t.Fatalf("%v in %s", err, out)
		}
	}
	if e := document.Endings; len(e) != 1 || e[0].Job != 8 || e[0].Slots != 24 || e[0].Usage.PeakMemoryBytes != 17825792 {
		t.Errorf("endings %+v", e)
	}
	if s := document.Totals; len(s) != 2 || *s[1].Owner != "bob" || s[1].WallclockSeconds != 9 || s[1].Host != nil {
		t.Errorf("totals %+v", s)
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	content, err := os.ReadFile(classic)
	if err != nil {
		t.Fatal(err)
	}
	clean, file := string(content), filepath.Join(t.TempDir(), "copy")
	all, _, _ := qacct(classic, "-j")
	for _, c := range []struct{ content, out, complaint string }{
		{"\uFEFF" + strings.TrimSpace(strings.ReplaceAll(clean, "\n", "\r\n")), all, ""},
		{"# caf\xe9\n\nall.q:node1:al\n" + clean + "x\n", all, ":3: an accounting record has 45 fields, and this line has 3 (the first of 2 "},
		{"\xff\xfe#\x00", "", ":1: the file is saved as UTF-16"},
		{strings.Repeat("x", cli.MaxLineLength+1), "", ":1: a line may have at most"},
	} {
		if err := os.WriteFile(file, []byte(c.content), 0o644); err != nil {
			t.Fatal(err)
		}
		out, complaint, status := qacct(file, "-j")
		if out != c.out || !strings.Contains(complaint, c.complaint) || (status == 0) != (c.complaint == "") {
			t.Errorf("%.20q: jobs %q, status %d, %s", c.content, jobsIn(out), status, complaint)
		}
	}
}

func TestUnivasLayout(t *testing.T) {
	t.Setenv(hostfs.DialectVariable, "univa")
	path := filepath.Join(t.TempDir(), "accounting")
	line := "all.q:n1:lab:ann:fit:57:sge:0:1623750000125:1623750010250:1623750130650:44:137:120.400:200.000:10.000:4096:0:0:0:0:100:0:0:0:8:0:0:0:6:1:" +
		"NONE:lab:smp:2:0:210.000:0.500000:0.250000:-pe smp 2:1.500000:NONE:1610612736:0:0:big:NONE:4096:0:head:/home/ann:qsub fit.sh:120.900000:350:NONE\n"
	if err := os.WriteFile(path, []byte(line), 0o644); err != nil {
		t.Fatal(err)
	}
	out, _, _ := qacct(path, "-j 57")
	for _, want := range []string{
		"submit_cmd qsub fit.sh qsub_time " + time.UnixMilli(1623750000125).Format("01/02/2006 15:04:05") + ".125 ",
		"failed 44 : execd enforced h_rt limit deleted_by NONE exit_status 137 ru_wallclock 120.400 ru_utime 200.000 ru_stime 10.000 ru_maxrss 4096 ru_ixrss 0 ",
		"wallclock 120.900 cpu 210.000 mem 0.500 io 0.250 iow 1.500 ioops 350 maxvmem 1.500G maxrss 4.000K maxpss 0.000 arid undefined jc_name big bound_cores NONE",
	} {
		if !strings.Contains(strings.Join(strings.Fields(out), " "), want) {
			t.Errorf("no %q in\n%s", want, out)
		}
	}
}
