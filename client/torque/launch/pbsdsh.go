package launch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"

	"gridiron/client"
	"gridiron/client/cli"
	"gridiron/client/torque/pbs"
	"gridiron/policy/options"
	"gridiron/proto/pb"
)

// pbsdsh holds the command's options.
type pbsdsh struct {
	copies, only            *int
	host                    string
	unique, serial, verbose bool
	exported, named         []*pb.Variable
}

func readCount(into **int, least int, text string) error {
	number, err := strconv.Atoi(text)
	if err != nil || number < least {
		return fmt.Errorf("%q is not a number from %d up", text, least)
	}
	*into = &number
	return nil
}

var pbsdshOptions = pbs.Options[pbsdsh]{
	{Letter: 'c', Argument: "COPIES", Help: "Run on the first so many processors.", Set: func(s *pbsdsh, v string) error { return readCount(&s.copies, 1, v) }},
	{Letter: 'n', Argument: "NUMBER", Help: "Run on that processor, counted from 0.", Set: func(s *pbsdsh, v string) error { return readCount(&s.only, 0, v) }},
	pbs.Text('h', "HOST", "Run once, on that host.", func(s *pbsdsh, v string) { s.host = cmp.Or(v, `""`) }),
	pbs.Flag('u', "Run once on each host.", func(s *pbsdsh) { s.unique = true }),
	pbs.Flag('s', "Run one task after another.", func(s *pbsdsh) { s.serial = true }),
	pbs.Flag('o', "Write the tasks' output to that of pbsdsh, as is always done.", func(*pbsdsh) {}),
	pbs.Flag('v', "Report each start and end.", func(s *pbsdsh) { s.verbose = true }),
	{Letter: 'e', Argument: "NAME[=VALUE],...", Help: "Give the tasks these variables.", Set: (*pbsdsh).export},
	pbs.Flag('E', "Give the tasks all of the caller's variables.", func(s *pbsdsh) { s.exported = environment() }),
}

func Synopses() []cli.Synopsis {
	return []cli.Synopsis{pbsdshOptions.Synopsis("pbsdsh", "PROGRAM [ARGUMENT]...")}
}

func (s *pbsdsh) export(list string) error {
	for entry := range strings.SplitSeq(list, ",") {
		name, value, has := strings.Cut(entry, "=")
		if name == "" {
			return fmt.Errorf("-e %s: a variable has no name", list)
		} else if !has {
			value, has = os.LookupEnv(name)
		}
		if has {
			s.named = append(s.named, options.Variable(name, value))
		}
	}
	return nil
}

// pick returns the ranks that get a task.
func (s *pbsdsh) pick(j *Job) (places []int, err error) {
	for rank, name := range j.machines {
		first := rank == 0 || name != j.machines[rank-1]
		if (first || !s.unique) && (s.host == "" || first && rank == j.firstRankOn(s.host)) {
			places = append(places, rank)
		}
	}
	switch {
	case s.only != nil && (s.copies != nil || s.host != ""):
		return nil, errors.New("-n cannot go with -c or -h")
	case len(places) == 0:
		return nil, fmt.Errorf("%s not found", s.host)
	case s.only != nil && *s.only >= len(places), s.copies != nil && *s.copies > len(places):
		return nil, fmt.Errorf("only %d nodes available", len(places))
	case s.only != nil:
		return places[*s.only:][:1], nil
	case s.copies != nil:
		return places[:*s.copies], nil
	}
	return places, nil
}

// logf prints a message as pbsdsh does, and returns the exit status for a failure.
func logf(format string, args ...any) int {
	cli.Say(os.Stderr, "pbsdsh(): "+format, args...)
	return 1
}

// Pbsdsh runs a program on the job's processors. It exits with the status of the lowest-numbered task that failed.
func Pbsdsh(args []string) int {
	usage := pbsdshOptions.Usage("pbsdsh [OPTION]... PROGRAM [ARGUMENT]...")
	switch {
	case slices.Equal(args, []string{"--help"}):
		fmt.Print(usage)
		return 0
	case slices.Equal(args, []string{"--version"}):
		fmt.Println(pbs.Version)
		return 0
	}
	var s pbsdsh
	words, err := pbsdshOptions.ParseLeading(&s, args)
	if err == nil && len(words) == 0 {
		err = errors.New("name a program")
	}
	if err != nil {
		defer fmt.Fprintln(os.Stderr, pbs.Hint("pbsdsh", usage))
		return logf("%v", err)
	}
	j, err := EnclosingJob()
	if err != nil {
		return logf("%v", err)
	}
	places, err := s.pick(j)
	if err != nil {
		return logf("%v", err)
	}
	cluster, err := client.Dial()
	if err != nil {
		return logf("%v", err)
	}
	statuses := make([]int, len(places))
	var tasks sync.WaitGroup
	for i, rank := range places {
		tasks.Go(func() { statuses[i] = s.run(cluster, j, rank, words) })
		if s.serial {
			tasks.Wait()
		}
	}
	tasks.Wait()
	return cmp.Or(statuses...)
}

func (s *pbsdsh) run(cluster *client.Client, j *Job, rank int, words []string) int {
	const firstTask = 2 // the script is 1
	target := j.Task(rank, firstTask+rank, words, slices.Concat(s.exported, s.named))
	if s.verbose {
		logf("spawned task %d on %s", rank, j.machines[rank])
	}
	status, err := cluster.Attach(context.Background(), target, client.Streams{Output: os.Stdout, Error: os.Stderr})
	if err != nil {
		return logf("task %d on %s: %v", rank, j.machines[rank], err)
	} else if status != 0 || s.verbose {
		logf("task %d exit status %d", rank, status)
	}
	return status
}
