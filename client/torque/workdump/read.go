package workdump

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/client/cli"
	"gridiron/client/render"
	"gridiron/client/takeover"
	"gridiron/client/torque/pbs"
	"gridiron/policy/taskset"
	"gridiron/proto/pb"
)

// Reader makes the names in a dump this cluster's.
type Reader struct {
	// Host spells a host as the cluster does.
	Host func(name string) string
	// User finds an account, with its groups.
	User func(ctx context.Context, name string) (*pb.User, error)
}

// Read reads the work in a dump. It gives nil if the dump has none.
func (r Reader) Read(ctx context.Context, dump string) (*takeover.Work, error) {
	dir := filepath.Join(dump, Folder)
	if _, err := os.ReadDir(dir); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("%s: %s", dir, cli.Reason(err))
	}
	in := &reading{Reader: r, Work: takeover.NewWork(), users: map[string]*pb.User{}, fates: map[uint64]fate{}}
	_, untaken := os.Stat(filepath.Join(dir, takenFile))
	in.Taken = untaken == nil
	var spoolErr, listErr, listingErr error
	in.jobs, spoolErr = readSpool(dir)
	in.ours, listErr = readHoldList(filepath.Join(dir, takenFile))
	in.variableLists, listingErr = readVariableLists(dir)
	for _, j := range in.jobs.sorted() {
		in.LastJob = j.number
		in.settle(ctx, j)
	}
	in.noteDeletions()
	return in.Work, errors.Join(spoolErr, listErr, listingErr)
}

type reading struct {
	Reader
	*takeover.Work
	jobs  spool
	ours  holdList
	users map[string]*pb.User
	fates map[uint64]fate

	variableLists map[pbs.ID]string
}

// A fate is what an import does with a job.
type fate uint8

const (
	unsettled fate = iota
	// moves: nothing of the job is left to Torque.
	moves
	// stays: Torque has still to finish some of it, or will hand it over in a later dump.
	stays
	// gone: the job has ended, or a manager has removed its files from the dump.
	gone
)

func (r *reading) remark(j *job, text string) {
	r.Remarks[text] = append(r.Remarks[text], j.number)
}

// settle adds a job to the work, if it can move. It first settles the jobs that this one waits for, whose numbers may be higher.
func (r *reading) settle(ctx context.Context, j *job) fate {
	if j == nil {
		return gone
	}
	if r.fates[j.number] == unsettled {
		r.fates[j.number] = stays // this ends a cycle of dependencies
		r.fates[j.number] = r.decide(ctx, j)
	}
	return r.fates[j.number]
}

func (r *reading) decide(ctx context.Context, j *job) fate {
	unfinished := render.Filter(j.tasks, func(t task) bool { return !t.isOver() })
	moving := r.moving(j)
	if j.damage != nil {
		r.Note(j.number, j.damage)
		return stays
	} else if len(unfinished) == 0 {
		return gone
	}
	if len(moving) < len(unfinished) {
		r.Staying = append(r.Staying, j.number)
	}
	if len(moving) == 0 {
		return stays
	}
	imported, err := r.describe(ctx, j, moving)
	if err != nil {
		r.Note(j.number, err)
		return stays
	}
	if !r.carryDependencies(ctx, j, imported) {
		r.remark(j, "left on hold in Torque for the sake of jobs that stay there; when those have ended, export again and import with --keep-config")
		return stays
	}
	r.Jobs = append(r.Jobs, imported)
	return render.IfElse(len(moving) < len(unfinished), stays, moves)
}

// moving gives the tasks that Torque will not start. An array moves once, so it stays until the members that have never run are all held.
func (r *reading) moving(j *job) []task {
	if !r.Taken {
		return j.waiting()
	}
	if j.isGrowing() || slices.ContainsFunc(j.waiting(), func(t task) bool { return !t.has(operatorHold) && !t.hasRun() }) {
		return nil
	}
	return render.Filter(j.waiting(), func(t task) bool { return t.has(operatorHold) })
}

func (r *reading) describe(ctx context.Context, j *job, moving []task) (_ *pb.ImportedJob, err error) {
	first := moving[0]
	name, host, _ := strings.Cut(first.attributes.text("Job_Owner"), "@")
	name = cmp.Or(first.attributes.text("euser"), name)
	if r.users[name] == nil {
		if r.users[name], err = r.User(ctx, name); err != nil {
			return nil, err
		}
	}
	if j.number == 0 {
		return nil, errors.New("no job here can have the number 0; let Torque run it, or submit it again")
	}
	imported := &pb.ImportedJob{
		Job: j.number, Owner: r.users[name], Host: r.Host(strings.ToValidUTF8(host, "?")),
		Inheritance: &pb.Inheritance{Submitted: &timestamppb.Timestamp{Seconds: first.attributes.number("ctime")}},
	}
	if imported.Request, err = r.request(j, first, imported.Host); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(moving, func(t task) bool { return !slices.Equal(t.resources(), first.resources()) }) {
		r.remark(j, "members have been altered one by one, and all now ask for what the first waiting one does")
	}
	where := func(passes func(task) bool) []*pb.Range {
		ranges := render.Map(render.Filter(moving, passes), func(t task) *pb.Range { return taskset.Single(uint32(render.IfElse(t.id.Member, t.id.Task, 1))) })
		if len(ranges) == len(moving) { // the members to come are like all the others
			ranges = append(ranges, j.unmade().Ranges()...)
		}
		tasks, _ := taskset.New(ranges) // the import refuses a job whose tasks make no set
		return tasks.Ranges()
	}
	imported.Inheritance.Waiting = where(task.waits)
	imported.UserHold = where(func(t task) bool { return t.has(userHold) })
	imported.OperatorHold = where(func(t task) bool { return t.has(operatorHold) && !r.ours[t.id] })
	imported.SystemHold = where(func(t task) bool { return t.has(systemHold) && t.dependencies() == "" })
	return imported, nil
}

// noteDeletions tells of the jobs that an export has taken, and that have ended in Torque all the same.
func (r *reading) noteDeletions() {
	for name := range r.ours {
		number := uint64(name.Job)
		if r.fates[number] == unsettled || r.fates[number] == gone {
			r.remark(&job{number: number}, "taken by an export, but since deleted in Torque or from the dump; what an earlier import has brought stays here until qdel")
		}
	}
}
