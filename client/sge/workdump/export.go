// Package workdump writes and reads the work that waits in a Grid Engine: jobs, advance reservations, the states of queues, and fair-share usage.
//
// Each task belongs to one system. An export that takes the jobs puts a system hold on them in Grid Engine, and only such jobs are imported.
package workdump

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"gridiron/client/render"
	"gridiron/policy/options"
)

// Folder is the part of a dump that holds the work. Only its owner may open it, since it has users' scripts and variables.
const Folder = "work"

// The files in that folder.
const (
	// jobsFolder has NUMBER.xml for each job that is moved and, if it is taken, NUMBER.script.
	jobsFolder       = "jobs"
	tasksFile        = "tasks"
	reservationsFile = "reservations.xml"
	queuesFile       = "queue-states"
	usageFile        = "usage"
	// takenFile is there if Grid Engine will not start the dump's jobs.
	takenFile = "taken"
)

// Source is a running Grid Engine, as seen on its master host.
type Source struct {
	// Run gives what one of its programs prints, with times in UTC.
	Run func(ctx context.Context, program string, args ...string) ([]byte, error)
	// Script is needed only to take the jobs.
	Script func(ctx context.Context, job uint64) ([]byte, error)
	// Spool is its qmaster_spool_dir.
	Spool     string
	ShareTree bool
}

// Export writes the work into a new folder. With take, it sees to it that Grid Engine starts none of the jobs that it has written.
// Everything else that can fail comes before that.
func (s Source) Export(ctx context.Context, dir string, take bool) (warnings []string, err error) {
	e := &export{Source: s, dir: dir, taking: take}
	if err := os.MkdirAll(filepath.Join(dir, jobsFolder), 0o700); err != nil {
		return nil, err
	}
	for _, step := range []func(context.Context) error{e.saveQueueStates, e.saveUsage, e.saveReservations, e.readHeld, e.readJobs, e.saveJobs} {
		if err := step(ctx); err != nil {
			return nil, err
		}
	}
	if take {
		err = e.take(ctx)
	}
	if err == nil {
		err = e.saveTasks()
	}
	return e.warnings, err
}

type export struct {
	Source
	dir    string
	taking bool
	jobs   []job
	// listed is what qstat said last.
	listed taskTable
	// held has, as systemHold, the tasks that exports have put on hold.
	held     taskTable
	warnings []string
}

func (e *export) save(name string, content []byte) error {
	return os.WriteFile(filepath.Join(e.dir, name), content, 0o600)
}

// ask makes sure of the kind of document, since qstat reports some failures as XML, and exits with 0.
func (e *export) ask(ctx context.Context, root, program string, args ...string) (element, error) {
	output, err := e.Run(ctx, program, append(args, "-xml")...)
	if err != nil {
		return element{}, err
	}
	document, err := parse(output)
	if err == nil && document.name() != root && document.name() != "unknown_jobs" {
		err = fmt.Errorf("it answers %.300q", strings.Join(strings.Fields(document.content), " "))
	}
	if err != nil {
		return element{}, fmt.Errorf("%s %s -xml: %w", program, strings.Join(args, " "), err)
	}
	return document, nil
}

func (e *export) saveQueueStates(ctx context.Context) error {
	listing, err := e.ask(ctx, "job_info", "qstat", "-f", "-u", "nobody")
	var text []byte
	for _, queue := range listing.child("queue_info").children() {
		text = fmt.Appendln(text, strings.TrimSpace(queue.child("name").text()+" "+queue.child("state").text()))
	}
	return cmp.Or(err, e.save(queuesFile, text))
}

// saveUsage asks the master, whose spool has the usage only as it was some minutes ago.
func (e *export) saveUsage(ctx context.Context) error {
	if !e.ShareTree {
		return nil
	}
	leaves, err := e.Run(ctx, "sge_share_mon", "-c", "1", "-n", "-x")
	if err != nil {
		e.warnings = append(e.warnings, fmt.Sprintf("the dump has no fair-share usage: %v", err))
		return nil
	}
	return e.save(usageFile, leaves)
}

func (e *export) saveReservations(ctx context.Context) error {
	summary, err := e.ask(ctx, "qrstat", "qrstat", "-u", "*")
	if numbers := summary.each("id"); len(numbers) > 0 {
		summary, err = e.ask(ctx, "qrstat", "qrstat", "-ar", strings.Join(numbers, ","))
	}
	return cmp.Or(err, e.save(reservationsFile, []byte(summary.whole+"\n")))
}

func (e *export) readJobs(ctx context.Context) error {
	details, err := e.ask(ctx, "detailed_job_info", "qstat", "-j", "*")
	for _, entry := range details.child("djob_info").children() {
		j, err := newJob(entry)
		if err != nil {
			return fmt.Errorf("qstat -j: %w", err)
		}
		e.jobs = append(e.jobs, j)
	}
	return cmp.Or(err, e.list(ctx))
}

// list asks what each task is doing. A task's letters do not say which holds it has, so that takes a call for each kind.
func (e *export) list(ctx context.Context) error {
	e.listed = taskTable{}
	for _, call := range []struct {
		filter string
		state  taskState
	}{{"hu", userHold}, {"ho", operatorHold}, {"hs", systemHold}, {"a", ""}} {
		listing, err := e.ask(ctx, "job_info", "qstat", "-u", "*", "-s", call.filter)
		if err != nil {
			return err
		}
		for _, row := range append(listing.child("queue_info").children(), listing.child("job_info").children()...) {
			tasks, err := options.ParseTasks(cmp.Or(row.child("tasks").text(), "1"))
			if err != nil {
				return fmt.Errorf("qstat: %w", err)
			}
			for _, state := range render.IfElse(call.state == "", statesOf(row.child("state").text()), []taskState{call.state}) {
				e.listed.add(uint64(row.child("JB_job_number").number()), state, tasks)
			}
		}
	}
	return nil
}

// statesOf reads letters such as Eqw, hRq and dr.
func statesOf(letters string) []taskState {
	if !strings.Contains(letters, "q") || strings.Contains(letters, "d") {
		return []taskState{staying}
	}
	return append(render.If(strings.Contains(letters, "E"), []taskState{failed}), append(render.If(strings.Contains(letters, "R"), []taskState{restarted}), waiting)...)
}

// saveJobs writes each batch job that has a waiting task. A job that is not taken is never imported, and needs no script.
func (e *export) saveJobs(ctx context.Context) error {
	const mostUnread = 100 // more than that is no coincidence
	unread := map[uint64]error{}
	for i, j := range e.jobs {
		if ctx.Err() != nil || len(unread) == mostUnread {
			break
		}
		if j.interactive() || e.listed.of(j, waiting).Empty() {
			continue
		}
		if e.taking && !j.binary() {
			script, err := e.Script(ctx, j.number)
			if err != nil {
				unread[j.number] = err
				continue
			}
			if err := e.save(j.file(scriptSuffix), script); err != nil {
				return err
			}
		}
		if err := e.save(j.file(xmlSuffix), []byte(j.whole+"\n")); err != nil {
			return err
		}
		e.jobs[i].saved = true
	}
	// That has taken a while. A job that has left meanwhile needs no script.
	if err := e.list(ctx); err != nil {
		return err
	}
	for _, j := range e.jobs {
		if unread[j.number] != nil && !e.listed.of(j, waiting).Empty() {
			return fmt.Errorf("cannot read the script of job %d, which takes root on the master host: %w", j.number, unread[j.number])
		}
	}
	return render.If(len(unread) == mostUnread, errors.New("too many jobs have left during the export; try again"))
}

// saveTasks says which tasks are moved and which stay. It leaves out the holds that exports have set.
func (e *export) saveTasks() error {
	table := taskTable{}
	for _, j := range e.jobs {
		queued := e.listed.of(j, waiting)
		moved := render.If(j.saved, queued)
		if e.taking {
			moved = moved.Intersect(e.listed.of(j, systemHold))
		}
		table.add(j.number, waiting, moved.Ranges())
		table.add(j.number, staying, e.listed.of(j, staying).Union(queued).Minus(moved).Ranges())
		table.add(j.number, systemHold, e.listed.of(j, systemHold).Minus(e.held.of(j, systemHold)).Intersect(moved).Ranges())
		for _, state := range []taskState{userHold, operatorHold, failed, restarted} {
			table.add(j.number, state, e.listed.of(j, state).Intersect(moved).Ranges())
		}
		switch left := queued.Minus(moved); {
		case e.listed[j.number] == nil && j.field("JB_ja_ad_predecessor_list").isSet():
			table.add(j.number, staying, j.tasks.Ranges())
			e.warnings = append(e.warnings, fmt.Sprintf("qstat lists no task of job %d: Grid Engine mislays tasks under -hold_jid_ad "+
				"when it grants an advance reservation. Restart sge_qmaster, and export again", j.number))
		case j.interactive() || left.Empty() || !e.taking:
		default:
			e.warnings = append(e.warnings, fmt.Sprintf("%d.%s went back to waiting after its job was read, and stays in Grid Engine", j.number, options.FormatTasks(left.Ranges())))
		}
	}
	if err := e.save(tasksFile, table.format()); err != nil || !e.taking {
		return err
	}
	return e.save(takenFile, []byte("Grid Engine holds these jobs for Gridiron. "+e.howToRelease()+"\n"))
}
