package migrate

import (
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"strings"
	"testing"

	"gridiron/client"
	"gridiron/deploy/private/privatetest"
)

func TestJobsAreImportedOnlyOnceTheyAreTakenAndAllSound(t *testing.T) {
	dump, me := t.TempDir(), must(user.Current())
	check(os.CopyFS(dump, os.DirFS("../../client/sge/sitedump/testdata/exported")))
	check(os.MkdirAll(dump+"/work/jobs", 0o700))
	write := func(name, text string) { check(os.WriteFile(filepath.Join(dump, "work", name), []byte(text), 0o600)) }
	job := func(number int, owner, more string) {
		write(fmt.Sprint("jobs/", number, ".xml"), fmt.Sprintf("<element><JB_job_number>%d</JB_job_number><JB_owner>%s</JB_owner><JB_uid>%s</JB_uid>"+
			"<JB_submission_time>1700000000</JB_submission_time><JB_type>64</JB_type><JB_script_file>true</JB_script_file>%s"+
			"<JB_ja_structure><r><RN_min>1</RN_min><RN_max>1</RN_max><RN_step>1</RN_step></r></JB_ja_structure></element>", number, owner, me.Uid, more))
	}
	job(5, me.Username, "<JB_novelty>1</JB_novelty>")
	job(6, me.Username, "<JB_project>gone</JB_project>")
	job(7, me.Username, "<JB_project>gone</JB_project>")
	job(8, "no-such-user", "")
	write("tasks", "5 waiting 1\n5 user-hold 1\n6 waiting 1\n7 waiting 1\n8 waiting 1\n")
	write("queue-states", "all.q@node1 d\nall.q@node2\n")
	privatetest.Run(t, func(cluster *client.Client, _ string) {
		out := new(strings.Builder)
		want := func(i Import, texts ...string) {
			t.Helper()
			privatetest.Want(t, out, i.GridEngine(t.Context(), cluster, out, dump), texts...)
		}
		const noProject = `jobs 6 7: job rejected: the requested project "gone" does not exist`
		want(Import{}, "jobs                  0", "closed queues         1", "export with --take-jobs", "would stop at "+noProject, "error: <nil>")

		write("taken", "")
		want(Import{}, "error: nothing has changed", noProject, "job 8: ", "no-such-user")
		for _, number := range []string{"6", "7", "8"} {
			check(os.Remove(dump + "/work/jobs/" + number + ".xml"))
		}
		want(Import{DryRun: true}, "jobs                  1", "This was a dry run")
		want(Import{KeepConfig: true}, "Imported:\n  jobs                  1", "closed queues         0", "job 5: what the field JB_novelty", "jobs 6 7 8: ", "number       10008")
		want(Import{}, "jobs                  0", "an earlier import has brought: 1", "number       10008")
	})
}
