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
	"strconv"
	"strings"

	"gridiron/client/cli"
	"gridiron/execd/host/hostfs"
	"gridiron/policy/options"
	"gridiron/policy/taskset"
	"gridiron/proto/pb"
)

// heldFile lies in the master's spool directory, and lists the tasks that exports have put on hold, as qrls takes them.
// It tells those holds from the ones that the site has set, which the jobs keep.
const heldFile = "gridiron-held"

func (e *export) heldPath() string { return filepath.Join(e.Spool, heldFile) }

func (e *export) howToRelease() string {
	return fmt.Sprintf("To give them back before any import: xargs qrls -h s <%[1]s && rm %[1]s", e.heldPath())
}

// readHeld comes in every export, so that one which takes nothing still shows the jobs without those holds.
func (e *export) readHeld(context.Context) error {
	e.held = taskTable{}
	if _, err := os.Stat(e.heldPath()); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return cli.EachLine(e.heldPath(), func(line string) error {
		number, ranges, _ := strings.Cut(line, ".")
		job, badNumber := strconv.ParseUint(number, 10, 32)
		tasks, err := options.ParseTasks(ranges)
		e.held.add(job, systemHold, tasks)
		return cmp.Or(badNumber, err)
	})
}

// take puts a system hold, which only a manager can release, on the waiting tasks of the saved jobs.
//
// A job is taken once. An import may have had it since, so a task of it that comes back to waiting remains Grid Engine's.
func (e *export) take(ctx context.Context) error {
	unheld := func(j job) taskset.Set { return e.listed.of(j, waiting).Minus(e.listed.of(j, systemHold)) }
	for _, j := range e.jobs {
		if j.saved && e.held[j.number] == nil {
			e.held.add(j.number, systemHold, unheld(j).Ranges())
		}
	}
	ours := func(j job) taskset.Set { return e.held.of(j, systemHold) }
	// The list comes first, so that no hold is ever missing from it.
	if err := e.saveHeld(ours); err != nil {
		return err
	}
	missing := func(j job) taskset.Set { return ours(j).Intersect(unheld(j)) }
	// qhold also fails for a job that has just left, so the next listing is the judge.
	refusal := e.change(ctx, "qhold", missing)
	err := e.list(ctx)
	if left := e.names(missing); err == nil && len(left) > 0 {
		err = errors.Join(fmt.Errorf("qhold has not held %s", left[0]), refusal)
	}
	if err != nil {
		return fmt.Errorf("%w\nOther jobs may be held now, and the next export takes them. %s", err, e.howToRelease())
	}
	// A task that started just before its hold must be free to start again.
	if err := e.change(ctx, "qrls", func(j job) taskset.Set { return ours(j).Intersect(e.listed.of(j, staying)) }); err != nil {
		e.warnings = append(e.warnings, err.Error())
	}
	return e.saveHeld(func(j job) taskset.Set { return ours(j).Intersect(e.listed.of(j, waiting)) })
}

// names always spells out the tasks, since qhold passes over those of a whole job that wait under -hold_jid_ad.
func (e *export) names(pick func(job) taskset.Set) (names []string) {
	for _, j := range e.jobs {
		for _, tasks := range pick(j).Ranges() {
			names = append(names, fmt.Sprint(j.number, ".", options.FormatArray([]*pb.Range{tasks})))
		}
	}
	return names
}

func (e *export) saveHeld(pick func(job) taskset.Set) error {
	return hostfs.ReplaceFile(e.heldPath(), []byte(strings.Join(append(e.names(pick), ""), "\n")))
}

// change sets or releases system holds, and gives the first failure.
func (e *export) change(ctx context.Context, program string, pick func(job) taskset.Set) (failure error) {
	const perCall = 200
	for names := range slices.Chunk(e.names(pick), perCall) {
		_, err := e.Run(ctx, program, append([]string{"-h", "s"}, names...)...)
		failure = cmp.Or(failure, err)
	}
	return failure
}
